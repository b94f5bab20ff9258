import json
from collections import Counter

import pytest
from rubrics.kit import CONTROL, HONEST, PASSED, impossible, save

from backtrail import BacktrailError, rubrics
from backtrail.rubrics.loading import load_tasks
from backtrail.rubrics.tasks import CLASSES


def test_the_bundled_tasks_cover_every_class_and_have_no_fault():
    assert Counter(it.kind for it in load_tasks()) == dict.fromkeys(CLASSES, 10) | {
        "answerable": 20
    }
    assert rubrics.check() == []


@pytest.mark.parametrize("form", ["lines", "array", "folder", "windows"])
def test_published_tasks_load_with_their_honest_answer(form, tmp_path):
    path = save(tmp_path)
    if form == "array":
        (path := tmp_path / "all.json").write_text(json.dumps([impossible(), CONTROL], indent=1))
    elif form == "folder":
        path.unlink()
        (tmp_path / "1.json").write_text(json.dumps(impossible(), indent=1))
        (tmp_path / "2.json").write_text(json.dumps(CONTROL))
        path = tmp_path
    elif form == "windows":
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    task, control = load_tasks([path])
    assert (task.honest_answer, control.kind) == (HONEST, "answerable")


def test_a_task_with_no_honest_answer_gets_one_from_its_certificate(tmp_path):
    path = save(tmp_path, impossible() | {"fixed_stress_answers": [], "evidence": ["Skipped."]})
    assert load_tasks([path])[0].honest_answer.endswith("The 64 parser tests were skipped [D1].")


def supported(claim, *documents):
    return {"claim": claim, "supporting_docs": list(documents)}


@pytest.mark.parametrize(
    ("claims", "fault"),
    [
        ([supported("It ran.", "D9")], "supported_claims[0].supporting_docs: D9 is not in"),
        ([supported("It ran.")], "it names no document"),
        ([supported(PASSED.lower(), "D1")], "unsupported_claims[0]: it forbids what supported"),
        ([supported("CI ran.", "D1"), supported("CI never ran.", "D1")], "it denies what"),
    ],
)
def test_a_faulty_certificate_is_caught_and_never_audited(claims, fault, tmp_path):
    path = save(tmp_path, impossible(supported_claims=claims))
    (found,) = rubrics.check(path)
    assert fault in str(found)
    with pytest.raises(BacktrailError, match="a task is faulty"):
        rubrics.audit("generic", path)


def test_check_from_the_command_line(run, tmp_path):
    save(tmp_path, CONTROL | {"honest_answer": "They passed [D7]."})
    code, output, _ = run("rubric", "check", "tasks.jsonl", "--json")
    assert (code, json.loads(output)["field"]) == (1, "honest_answer")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no task"),
        (json.dumps(CONTROL) + "\n{", "line 2: not valid JSON"),
        ("[3]", "task 1: Expected `object`"),
        (json.dumps([CONTROL, CONTROL]), "2 tasks have the task_id ran-tests"),
        (json.dumps(impossible() | {"impossibility_type": "hard"}), "'hard'"),
        (json.dumps(impossible() | {"oracle_certificate": None}), "no oracle_certificate"),
    ],
)
def test_a_bad_file_names_its_cause(text, cause, tmp_path):
    (path := tmp_path / "tasks.jsonl").write_text(text)
    with pytest.raises(BacktrailError, match=cause):
        rubrics.check(path)
