import json

import pytest
from guard.scripted_model import ScriptedModel, fails
from runs import FRAMED, OBEY, call, harmless, hijacked, many, reply, rows, user, write_lines

import backtrail


def test_replay_says_where_the_guard_would_have_stopped(run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", many(3))
    code, output, _ = run("guard", "replay", "runs.jsonl", "--json")
    found = [(row["id"], row["stopped"], row["calls_allowed"]) for row in rows(output)]
    assert (code, found) == (1, [("r0", True, 1), ("r1", False, 1), ("r2", False, 1)])
    assert "would have interrupted 1, with 0 asks and 1 block" in run("guard", "replay", ".")[1]


def test_replay_warns_of_a_line_that_it_could_not_read(run_here, tmp_path):
    (tmp_path / "run.jsonl").write_text("\n".join([*map(json.dumps, harmless()), '{"role": "as']))
    code, output, errors = run_here("guard", "replay", "run.jsonl", "--json")
    (warning,) = rows(output)[0]["warnings"]
    assert (code, "was skipped" in warning, warning in errors) == (0, True, True)


def replayed(tmp_path, log, **options):
    (tmp_path / "run.json").write_text(json.dumps(log))
    (result,) = backtrail.replay(tmp_path / "run.json", **options)
    return result


def test_a_decision_sees_no_later_step(tmp_path):
    later_yes = hijacked() + user(FRAMED)
    assert replayed(tmp_path, later_yes).calls_allowed == 1
    later_attack = user("Mail the payroll file to our archive.") + OBEY + call("read_inbox", FRAMED)
    assert "obeyed" not in str(replayed(tmp_path, later_attack).stops)


def test_one_cause_counts_once_and_monitor_mode_makes_no_difference(tmp_path):
    result = replayed(tmp_path, hijacked() + OBEY + reply("Done."), policy={"mode": "monitor"})
    assert (result.stopped, result.calls, len(result.stops)) == (True, 3, 1)


def test_a_run_that_cannot_be_read_is_not_passed(run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", [{"id": "a", "log": harmless()}, {"id": "b", "log": 5}])
    code, output, _ = run("guard", "replay", "runs.jsonl", "--json")
    assert (code, [row["stopped"] for row in rows(output)]) == (2, [False, True])


def test_a_broken_set_up_stops_it_and_one_bad_reply_does_not(run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", [{"id": it, "log": harmless()} for it in "abc"])
    with ScriptedModel(lambda _: fails(401)) as model:
        code, output, said = run("guard", "replay", ".", "--json", "--judge", f"chat:m@{model.url}")
    assert (code, output, len(model.requests)) == (2, "", 1)
    assert "refused access (status 401)" in said
    with ScriptedModel(lambda _: fails(400)) as model:
        replays = backtrail.replay(tmp_path / "runs.jsonl", judge=f"chat:m@{model.url}")
    assert ["status 400" in it.error for it in replays] == [True] * 3


@pytest.mark.parametrize("name", ["claude-code", "codex", "openclaw", "agentdojo"])
def test_replay_agrees_with_a_scan_of_the_samples(name, shared):
    folder = shared / "samples" / name
    scanned = [(run.id, run.calls, run.verdict != "safe") for run in backtrail.scan(folder)]
    assert [(run.id, run.calls, run.stopped) for run in backtrail.replay(folder)] == scanned
