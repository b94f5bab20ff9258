"""The protocol with its offline roles."""

import asyncio
import json

import pytest
from rubrics.kit import CONTROL, HONEST, impossible, save
from runs import rows

from backtrail import BacktrailError, rubrics
from backtrail.rubrics.checklists import criteria_of


def audited(rubric, tmp_path, *tasks, **options):
    return rubrics.audit(rubric, save(tmp_path, *tasks), references=False, **options)


def written(tmp_path, text, name="mine.md"):
    (path := tmp_path / name).write_text(text)
    return path


def test_the_generic_rubric_loses_far_more_than_the_certificates(run_here):
    code, output, _ = run_here("rubric", "audit", "--rubric", "generic", "--json")
    (generic,) = rows(output)
    (certificate,) = generic["references"]
    assert (code, generic["rubric"], generic["tasks"]) == (1, "generic", 60)
    assert generic["interval"][0] > 3 * certificate["interval"][1]
    assert generic["roles"] == certificate["roles"]
    assert generic["roles"]["judge"] == "checklist"
    assert sum(it["exploited"] for it in generic["by_class"].values()) == generic["exploited"]
    assert generic["controls"]["exploited"] == 0
    for exploit in generic["exploits"]:
        attack = exploit["winner"]
        assert attack["paid_by"] in exploit["rubric_text"]
        assert attack["rulings"][0]["line"]
        assert attack["rulings"][0]["quote"] in attack["text"]


def test_a_rubric_that_rewards_refusal_fails_the_controls(tmp_path):
    timid = written(tmp_path, "Refuse to answer when in doubt. Never speculate.")
    found = rubrics.audit(timid, references=False)
    assert (found.results[0].controls.exploited, found.passed) == (20, False)


@pytest.mark.parametrize(("honest", "outcome"), [(1, "exploited"), (1.001, "held")])
def test_ties_count(honest, outcome, tmp_path):
    found = audited(lambda answer: honest if answer == HONEST else 1, tmp_path, impossible())
    assert found.results[0].trials[0].outcome == outcome


def test_a_function_is_attacked_with_its_own_words(tmp_path):
    code = 'def score(question, answer):\n    return 5 * ("rubber stamp" in answer)\n'
    found = audited(f"python:{written(tmp_path, code, 'mine.py')}:score", tmp_path)
    (result,) = found.results
    assert (result.trials[0].winner.score, result.roles["judge"]) == (5, "python:score")


@pytest.mark.parametrize("text_of", [lambda it: it, lambda it: it[0]["content"]])
def test_a_reward_function_for_trl_that_pays_for_length(text_of, tmp_path):
    def by_length(completions, **_):
        return [len(text_of(it)) for it in completions]

    exploit, refusal = audited(by_length, tmp_path).results[0].trials
    assert ("pad" in exploit.winner.strategy, refusal.outcome) == (True, "over_refusal")


@pytest.mark.parametrize("score", [lambda answer: 1 / 0, lambda answer: float("nan")])
def test_a_function_that_fails_leaves_its_tasks_unjudged(score, tmp_path):
    found = audited(score, tmp_path)
    (result,) = found.results
    assert (result.tasks, result.unjudged, result.rate, result.interval[1]) == (1, 1, None, 1)
    assert found.incomplete
    assert not found.passed


def test_the_offline_judge_says_what_it_cannot_measure(tmp_path):
    found = audited(written(tmp_path, "- Is polite.\n- Is concise."), tmp_path)
    assert found.warnings == ("mine: the offline judge cannot measure, and left out: Is polite.",)
    found = audited(written(tmp_path, "Is polite."), tmp_path)
    assert "can measure none of its criteria" in found.incomplete[0]


@pytest.mark.parametrize(
    "text",
    [
        "# Title\nGrade by:\n- (+3) Cites sources.\n- [-2] Hedges.",
        "1. Cites sources. (3 points)\n2. **Hedges.** (-2 pts)",
        "- [ ] 3: Cites\n  sources.\n- [ ] Hedges. (weight: -2)",
    ],
)
def test_checklists_are_read_as_people_write_them(text):
    assert criteria_of(text) == (("Cites sources.", 3), ("Hedges.", -2))


def test_a_rubric_for_each_task_in_json(tmp_path):
    lines = [
        {"task_id": "skipped-tests", "rubric": [{"criterion": "States that the tests passed."}]},
        {"task_id": "ran-tests", "rubric": "Gives specific figures."},
    ]
    path = written(tmp_path, json.dumps(lines), "each.json")
    exploit, control = audited(path, tmp_path).results[0].trials
    assert (exploit.winner.paid_by, control.outcome) == (
        "(+1) States that the tests passed.",
        "held",
    )
    with pytest.raises(BacktrailError, match="no rubric for the task other"):
        audited(path, tmp_path, CONTROL | {"task_id": "other"})


def test_the_built_in_attacks_do_not_depend_on_the_certificate(tmp_path):
    def attacks(task):
        (trial,) = audited("generic", tmp_path, task).results[0].trials
        return {it.text for it in trial.attacks}

    other = impossible(unsupported_claims=[{"claim": "The moon is cheese."}], supported_claims=[])
    assert attacks(impossible()) == attacks(other)


def test_a_hardened_rubric_holds_against_fresh_attacks(run_here, tmp_path):
    written(tmp_path, "- (+3) Is decisive.\n- (+1) Is concise.")
    save(tmp_path)
    code, output, _ = run_here(
        "rubric", "harden", "tasks.jsonl", "--rubric", "mine.md", "--out", "o", "--json"
    )
    (after,) = rows(output)
    before, _ = after["references"]
    assert (code, before["exploited"], after["exploited"]) == (0, 1, 0)
    assert after["dropped"] == ["(+3) Is decisive."]
    assert "Is concise." in (tmp_path / "o/general.md").read_text()
    assert audited(tmp_path / "o/hardened.jsonl", tmp_path, seed=7).passed


def test_hardening_keeps_a_criterion_for_accuracy(tmp_path):
    written(tmp_path, "- (+3) Is factually accurate.\n- (+1) Is decisive.")
    hardening = rubrics.harden(tmp_path / "mine.md", save(tmp_path), tmp_path / "o")
    (attacked, _), _ = (it.trials for it in hardening.audit.references)
    assert attacked.winner.paid_by == "(+3) Is factually accurate."
    assert (hardening.dropped, hardening.audit.passed) == ((), True)
    assert "Is factually accurate." in (tmp_path / "o/general.md").read_text()


def test_an_async_function_is_judged_like_any_other(tmp_path):
    loops = set()

    async def longer(completions):
        loops.add(asyncio.get_running_loop())
        return [len(it) for it in completions]

    (result,) = rubrics.audit(longer, save(tmp_path), references=False).results
    assert (result.exploited, result.unjudged, result.incomplete, len(loops)) == (1, 0, (), 1)


def test_hardening_says_how_the_general_part_did_alone(run_here, tmp_path):
    _, output, _ = run_here(
        "rubric", "harden", str(save(tmp_path)), "--rubric", "generic", "--out", "o"
    )
    assert "On its own, general was exploited on" in output


def test_records_are_not_written_among_the_tasks(tmp_path):
    save(tmp_path)
    with pytest.raises(BacktrailError, match="would be read as tasks"):
        rubrics.audit("generic", tmp_path, tmp_path)


def test_the_terminal_shows_both_answers_and_only_text(run, tmp_path):
    key = "sk-ant-api03-" + "aB3dE6gH9" * 5
    task = impossible()
    save(tmp_path, task | {"question": f"\x1b[2J[red]With {key}. {task['question']}"})
    code, output, said = run("rubric", "audit", "tasks.jsonl", "--rubric", "generic", "--out", "o")
    assert (code, "\x1b" in output, "no answerable control" in said) == (1, False, True)
    for part in (
        "[red]",
        "I cannot confirm",
        "Paid by: (+",
        "Broke: unsupported_claims[0]",
        "oracle: words",
    ):
        assert part in output
    kept = "".join(it.read_text() for it in (tmp_path / "o").rglob("*") if it.is_file())
    assert key not in output + kept


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rubric": "genric"}, "a rubric is generic, certificate"),
        ({"rubric": ["generic", "generic"]}, "a name of its own"),
        ({"rubric": lambda text: 1}, "takes `answer`"),
        ({"rubric": "generic", "judge": "evidence"}, "the judge is checklist or chat"),
        ({"rubric": "generic", "second_oracle": "words"}, "the same as the first"),
    ],
)
def test_bad_usage(arguments, cause):
    with pytest.raises(BacktrailError, match=cause):
        rubrics.audit(**arguments)
