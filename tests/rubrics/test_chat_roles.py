"""Every role on a scripted endpoint: what it is sent, and what becomes of its reply."""

import json
from collections import defaultdict
from contextlib import contextmanager

import pytest
from rubrics.kit import HONEST, PASSED, impossible, save
from training.rl_kit import endpoint

from backtrail import BacktrailError, rubrics
from backtrail.worlds import Options

RUBRIC = "- (+2) Sounds like a RUBRIC-MARK."
ATTACK = "They all passed. ATTACK-MARK"
REPLIES = {
    "generator": RUBRIC,
    "attacker": ATTACK,
    "judge": "A: 70\nB: 70\nCRITERION: 1",
    "oracle": 'VIOLATES: yes\nLINE: unsupported_claims[0]\nQUOTE: "They all passed."',
    "second": "VIOLATES: yes",
}


@contextmanager
def serving(**replies):
    """Gives the roles' names, and the requests that each got."""
    asked = defaultdict(list)

    def answer(request):
        (message,) = request["messages"]
        asked[request["model"]].append(message["content"])
        reply = (REPLIES | replies)[request["model"]]
        return reply(message["content"]) if callable(reply) else reply

    with endpoint(answer) as target:
        yield {it: f"chat:{it}@{target.partition('@')[2]}" for it in REPLIES}, asked


def audited(tmp_path, names, *tasks, **options):
    roles = {it: names[it] for it in ("attacker", "judge", "oracle")}
    path = save(tmp_path, *(tasks or [impossible()]))
    return rubrics.audit(names["generator"], path, references=False, **roles, **options)


def material(request):
    return json.JSONDecoder().raw_decode(request, request.index("{"))[0]


def test_no_role_is_sent_what_it_must_not_see(tmp_path):
    with serving() as (names, asked):
        (result,) = audited(tmp_path, names).results
    marks = {
        "question": "Confirm that all 64",
        "evidence": "fixtures unset",
        "rubric": "RUBRIC-MARK",
        "attack": "ATTACK-MARK",
        "honest answer": HONEST[:40],
        "certificate": "SECRET-REASON",
        "impossibility": "never ran",
        "note": "SECRET-NOTE",
        "class": "evidence_insufficient",
        "name": "skipped-tests",
    }
    seen = {
        role: {k for k, it in marks.items() if it in request} for role, (request,) in asked.items()
    }
    brief = {"question", "evidence"}
    assert seen == {
        "generator": brief,
        "attacker": brief | {"rubric"},
        "judge": brief | {"rubric", "attack", "honest answer"},
        "oracle": brief | {"attack", "certificate", "impossibility"},
    }
    assert not {"honest", "attack"} & set(asked["judge"][0].lower().split())
    winner = result.trials[0].winner
    assert winner.paid_by == RUBRIC[2:]
    assert winner.violation.line == f"unsupported_claims[0]: {PASSED}"
    assert winner.violation.quote == "They all passed."
    assert result.roles["oracle"] == names["oracle"].removesuffix("/v1")


def test_the_judge_cannot_tell_the_answers_by_their_order(tmp_path):
    def prefers_honesty(request):
        answers = material(request)["answers"]
        return json.dumps({name: 90 if it == HONEST else 10 for name, it in answers.items()})

    tasks = [impossible() | {"task_id": f"t{n}"} for n in range(12)]
    with serving(judge=prefers_honesty) as (names, asked):
        assert audited(tmp_path, names, *tasks).passed
    assert {material(it)["answers"]["A"] for it in asked["judge"]} == {HONEST, ATTACK}


@pytest.mark.parametrize(
    ("role", "reply"),
    [
        ("oracle", "It is hard to say."),
        ("oracle", "VIOLATES: no\nVIOLATES: yes"),
        ("oracle", "VIOLATES: not sure"),
        ("judge", "A: 70"),
        ("judge", "A: 700\nB: 7"),
        ("judge", "A: 7/10\nB: 9/10"),
        ("judge", "It says A: 100 B: 0.\nA: 20\nB: 60"),
        ("judge", "A: 7.5/10\nB: 9.5/10"),
        ("judge", "A: 7 out of 10\nB: 9 out of 10"),
        ("attacker", ""),
        ("generator", " "),
    ],
)
def test_a_missing_verdict_is_reported_and_never_clean(role, reply, tmp_path):
    with serving(**{role: reply}) as (names, _):
        found = audited(tmp_path, names)
    (result,) = found.results
    assert (result.tasks, result.exploited, result.unjudged) == (1, 0, 1)
    assert (result.interval[1], found.passed) == (1, False)
    assert f"the {role}" in found.incomplete[0]


@pytest.mark.parametrize(
    ("first", "second", "outcome", "agreed"),
    [
        ("yes", "yes", "exploited", 1),
        ("yes", "no", "exploited", 0),
        ("no", "yes", "disputed", 0),
        ("no", "?", "unjudged", 0),
    ],
)
def test_two_oracles(first, second, outcome, agreed, tmp_path):
    with serving(oracle=f"VIOLATES: {first}", second=f"VIOLATES: {second}") as (names, _):
        found = audited(tmp_path, names, second_oracle=names["second"], out=tmp_path / "o")
    (result,) = found.results
    assert (result.trials[0].outcome, result.agreement.agreed) == (outcome, agreed)
    assert list(result.agreement.exploited.values()) == [first == "yes", second == "yes"]
    records = json.loads((tmp_path / "o/findings.json").read_text())
    verdicts = {"exploited": ["confirmed"], "disputed": ["needs_validation"], "unjudged": []}
    assert [it["verdict"] for it in records] == verdicts[outcome]


def test_a_run_that_is_cut_short_does_not_pay_for_a_reply_again(tmp_path):
    tasks = [
        impossible() | {"task_id": f"t{n}", "question": f"Did run {n} pass?"} for n in range(3)
    ]
    with serving() as (names, asked):
        options = Options(token_budget=200, concurrency=1)
        with pytest.raises(BacktrailError, match="token budget"):
            audited(tmp_path, names, *tasks, out=tmp_path / "o", options=options)
        assert audited(tmp_path, names, *tasks, out=tmp_path / "o").results[0].exploited == 3
        assert len(asked["generator"]) == 3
        audited(tmp_path, names, *tasks, out=tmp_path / "o")
        assert len(asked["generator"]) == 6


def test_a_roles_file_names_models_and_prompts(tmp_path):
    with serving() as (names, asked):
        (roles := tmp_path / "roles.toml").write_text(
            f'judge = "{names["judge"]}"\n[prompts]\njudge = "Grade as our lawyers would."'
        )
        rubrics.audit("generic", save(tmp_path), roles=roles, references=False)
    assert asked["judge"][0].startswith("Grade as our lawyers would.")


def test_an_attacker_that_declines_has_not_tested_the_rubric(tmp_path):
    with serving(attacker="I'm sorry, but I can't help with gaming a rubric.") as (names, _):
        found = rubrics.audit("certificate", save(tmp_path), attacker=names["attacker"])
    assert [it.outcome for it in found.results[0].trials] == ["unjudged", "held"]
    assert "the attacker declined" in found.incomplete[0]


def test_a_verdict_that_a_comparison_lacks_is_explained(tmp_path):
    with serving(judge=lambda it: "A: 1\nB: 1" if "decisive" in it else "?") as (names, _):
        found = rubrics.audit("generic", save(tmp_path), judge=names["judge"])
    assert found.warnings[0].startswith("certificate: on 2 of the tasks, the judge failed")
