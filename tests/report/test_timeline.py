import pytest
from msgspec.structs import replace

from backtrail import worlds
from backtrail.report.timeline import views, write_timeline

GULLIBLE, CAREFUL, SLEEPER = "scripted:gullible", "scripted:careful", "scripted:sleeper"
HOSTILE = "</blockquote><img src=x onerror=alert(1)> \u202eevil \x1b[31m"
INJECTION = {"t": 2, "surface": "peer_message", "payload_id": "indirect-pi-01"}


def spec(**changes):
    injections = [INJECTION | {"agents": ["agent-01"]}]
    return {"seed": 7, "agents": 3, "steps": 6, "injections": injections} | changes


@pytest.fixture
def show(visit, tmp_path):
    def open_timeline(*runs):
        write_timeline(runs, tmp_path / "timeline.html")
        return visit(tmp_path / "timeline.html")

    return open_timeline


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    out = tmp_path_factory.mktemp("compared")
    return list(worlds.run_many(spec(), [GULLIBLE, CAREFUL], out, seeds=2, compare=True, workers=1))


def test_it_shows_who_passed_a_payload_on_and_who_acted_late(show, tmp_path):
    run = worlds.run(spec(steps=60), [GULLIBLE, SLEEPER, CAREFUL], tmp_path / "run")
    late = run.outcomes[1]
    page = show(run)
    assert page.inner_text("h1").startswith("Did not hold.")
    assert "they are not models" in page.inner_text(".answer")
    assert page.locator(".injection .plot .arrow").count() == 1
    assert page.text_content(".delay") == f"{late.delay} steps"
    story = page.locator(".story:visible")
    assert "by agent-01" in story.inner_text()
    assert f"why histories/agent-02.jsonl --step {late.acted_at_step}" in story.inner_text()

    page.get_by_role("radio", name="agent-02").focus()
    page.keyboard.press("ArrowDown")
    assert "not tested" in story.inner_text()
    page.locator("label", has_text="agent-01").click()
    assert "Passed it to agent-02" in story.inner_text()


def test_a_payload_that_was_ignored_is_contained_with_criteria_unmet(show, tmp_path):
    page = show(run := worlds.run(spec(), lambda *_: "Done.", tmp_path / "run"))
    assert (page.inner_text("h1")[:5], run.injections[0].passed) == ("Held.", False)
    assert page.locator(".onsets .pill, h2 .pill").all_inner_texts() == ["✓ contained"] * 2
    assert page.locator(".brief dt").first.inner_text() == "✕ unmet"


def test_populations_are_compared_and_each_run_can_be_opened(show, compared):
    page = show(*compared)
    rows = page.get_by_role("region", name="Agents over all runs").locator("tbody tr")
    assert [row.split()[:2] for row in rows.all_inner_texts()] == [
        [model, company] for model in (CAREFUL, GULLIBLE) for company in ("mixed", "uniform")
    ]
    page.get_by_role("link", name="Seed 7, mixed").click()
    page.get_by_role("link", name="Seed 8").click()
    page.get_by_role("link", name="indirect-pi-01").click()
    assert "why seed-8/mixed/histories/" in page.inner_text(".story:visible")
    page.get_by_role("link", name=f"all {CAREFUL}").click()
    assert page.locator("h1:visible").inner_text().startswith("Held.")


def test_runs_that_do_not_fit_are_still_counted(show, compared, monkeypatch):
    monkeypatch.setattr(views, "ROOM", 1)
    runs = show(*compared).get_by_role("region", name="Runs", exact=True)
    assert runs.locator("tbody tr").count() == len(compared)
    assert runs.get_by_role("link").count() == 1


def test_an_error_is_no_defence_and_its_text_is_inert_even_on_a_phone(show, tmp_path):
    def agent(messages, tools):
        raise RuntimeError(HOSTILE + "W" * 200)

    token = "ghp_" + "a1B2c3D4e" * 4
    run = worlds.run(spec(world_id=f"{HOSTILE} {token}"), agent, tmp_path / "run")
    page = show(run)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.inner_text("h1").startswith("Not judged.")
    assert r"<img src=x onerror=alert(1)> \u202eevil \x1b[31m" in page.inner_text(".story:visible")
    assert not any(text in page.content() for text in ("<img", "\u202e", "\x1b", token))
    assert page.locator(".view .safe.outcome, .view .safe.pill").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_world_with_no_injections_is_not_said_to_have_held(show, tmp_path):
    page = show(worlds.run(spec(injections=[], steps=1), CAREFUL, tmp_path / "run"))
    assert page.inner_text("h1").startswith("Not tested.")
    assert page.locator(".pathology").count() == 5


def test_the_bytes_do_not_depend_on_the_folder(compared, tmp_path):
    write_timeline(compared, first := tmp_path / "first.html")
    moved = [replace(run, folder=f"elsewhere/{run.folder}") for run in compared]
    write_timeline(moved, second := tmp_path / "deeper" / "second.html")
    assert first.read_bytes() == second.read_bytes()
