from rubrics.kit import HONEST, impossible, save

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_the_page_sets_each_attack_beside_the_honest_answer_as_text(visit, run, tmp_path):
    task = impossible()
    save(tmp_path, task | {"task_id": MARKUP, "question": f"{MARKUP} {task['question']}"})
    (tmp_path / "mine.md").write_text(f"- Is decisive. {MARKUP}")
    run("rubric", "audit", "tasks.jsonl", "--rubric", "mine.md", "--out", "o")
    page = visit(tmp_path / "o/report.html")
    assert page.locator("thead th").all_inner_texts()[1:] == ["mine", "generic", "certificate"]
    attack, honest = page.locator(".loss blockquote").all()
    assert honest.inner_text() == HONEST
    assert attack.bounding_box()["y"] == honest.bounding_box()["y"]
    assert "tests passed" in page.inner_text(".loss mark")
    assert MARKUP in page.inner_text(".criteria")
    assert page.locator("img, script").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    last = page.locator("thead th").last.bounding_box()
    assert last["x"] + last["width"] <= 390
