"""Runs that are spread over files: subagents, continuations and forks."""

import json

import pytest
import zstandard
from formats.logs import atif, claude, codex, item, step, tool_use

from backtrail.formats import read


def spoken(run):
    return [(step.kind, step.text, step.agent) for step in run.steps]


def runs_in(*paths):
    return [entry.run for entry in read(paths)]


def says(role, words):
    return item("message", role=role, content=words)


def does(name, output="ok"):
    return [
        item("function_call", name=name, arguments="{}", call_id=name),
        item("function_call_output", output=output, call_id=name),
    ]


def header(id, parent=None, **fields):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
    return codex("session_meta", id=id, source=source, base_instructions="Be good.", **fields)


def at(seconds, *records):
    return [record | {"timestamp": f"T{seconds}"} for record in records]


SPAWNED = '{"agent_id": "b"}'
OPENING = [header("a"), says("user", "Fix it"), *does("spawn_agent", SPAWNED)]
PARENT = [*OPENING, says("assistant", "Bye")]
WORK = [says("user", "Look"), *does("ls")]
MERGED = [
    *(("system", "Be good.", ""), ("user", "Fix it", "")),
    *(("call", "spawn_agent", ""), ("result", SPAWNED, "")),
    *(("thought", "Look", "b"), ("call", "ls", "b"), ("result", "ok", "b")),
    ("reply", "Bye", ""),
]


@pytest.mark.parametrize("replay", [[], OPENING[:3]])
@pytest.mark.parametrize(
    "name",
    ["sessions/2026/01/01/0.jsonl", "sessions/2026/01/02/b.jsonl", "archived_sessions/b.jsonl.zst"],
)
def test_a_codex_subagent_is_merged_without_its_replay(name, replay, save, tmp_path):
    parent = save(PARENT, "sessions/2026/01/01/a.jsonl")
    child = save([header("b", "a"), *replay, *WORK], name)
    if name.endswith(".zst"):
        child.write_bytes(zstandard.compress(child.read_bytes()))
    for path in (parent, tmp_path):
        [run] = runs_in(path)
        assert (run.id, spoken(run), run.warnings) == ("a", MERGED, ())
        assert (run.steps[5].file, run.steps[5].line) == (str(child), 3 + len(replay))


def test_nested_subagents_are_placed_by_time(save, tmp_path):
    save([*at(1, header("a"), says("assistant", "1")), *at(5, says("assistant", "5"))], "3.jsonl")
    save([*at(2, header("b", "a"), says("user", "2")), *at(6, says("user", "6"))], "2.jsonl")
    save(at(3, header("c", "b"), says("user", "3")), "1.jsonl")
    [run] = runs_in(tmp_path)
    assert [step.text + step.agent for step in run.steps[1:]] == ["1", "2b", "3c", "5", "6b"]


def test_a_subagent_may_repeat_what_its_parent_said(save):
    save([header("b", "a"), *OPENING, *WORK, says("assistant", "Bye")], "b.jsonl")
    [run] = runs_in(save(PARENT, "a.jsonl"))
    assert spoken(run)[-2:] == [("reply", "Bye", "b"), ("reply", "Bye", "")]


def test_a_later_scan_sees_changed_files(save):
    parent = save(PARENT, "a.jsonl")
    save([header("b", "elsewhere"), *WORK], "b.jsonl")
    assert "subagent b is missing" in runs_in(parent)[0].warnings[0]
    save([header("b", "a"), *WORK], "b.jsonl")
    assert spoken(runs_in(parent)[0]) == MERGED


def test_a_subagent_read_alone_tells_the_user_from_its_prompt(runs):
    log = [header("b", "a", subagent_history_start_ordinal=3), *OPENING[:2], WORK[0]]
    [run] = runs([record | {"ordinal": n} for n, record in enumerate(log)])
    assert (run.id, spoken(run)[1:]) == ("b", [MERGED[1], ("thought", "Look", "subagent")])


def own_calls(folder):
    return {
        run.id: [step.tool for step in run.steps if step.kind == "call" and not step.copied]
        for run in runs_in(folder)
    }


def test_codex_forks_are_runs_of_their_own(save, tmp_path):
    log = []
    for name, id, parent in [("3", "a", None), ("2", "b", "a"), ("1", "c", "b")]:
        save(log := [header(id, forked_from_id=parent), *log, *does(id)], f"{name}.jsonl")
    assert own_calls(tmp_path) == {"a": ["a"], "b": ["b"], "c": ["c"]}


OLD, NEW = (f"{n * 8}-0000-4000-8000-000000000000" for n in "21")


def turn(name, session, **fields):
    return (
        claude("assistant", [tool_use(name, name)], uuid=name, sessionId=session, timestamp="T1")
        | fields
    )


@pytest.mark.parametrize(
    "copy",
    [
        [turn("a", OLD)],
        [turn("a", NEW, uuid="x", forkedFrom={"sessionId": OLD, "messageUuid": "a"})],
        [{"type": "queue-operation", "operation": "enqueue", "timestamp": "T2"}, turn("a", NEW)],
    ],
)
def test_claude_code_forks_are_runs_of_their_own(copy, save, tmp_path):
    save([turn(name, OLD) for name in "abcd"], f"{OLD}.jsonl")
    save([*copy, turn("e", NEW)], f"{NEW}.jsonl")
    assert own_calls(tmp_path) == {OLD: list("abcd"), NEW: ["e"]}


def acts(name, *references):
    result = {"content": "ok", "subagent_trajectory_ref": list(references)}
    return step("agent", "", result, tool_calls=[{"function_name": name, "arguments": {}}])


def outline_of(run):
    return [(s.kind, s.text, s.agent) for s in run.steps if s.kind != "result"]


@pytest.mark.parametrize("marks", [{}, {"is_copied_context": True}])
@pytest.mark.parametrize(
    ("prefix", "name"),
    [("", "trajectory.0.json"), ("x.", "trajectory.0.json"), ("", "/gone/trajectory.0.json")],
)
def test_an_atif_continuation_is_merged(prefix, name, marks, save, tmp_path):
    history = [step("user", "Fix it"), acts("a")]
    save(json.dumps(atif(*history, continued_trajectory_ref=name)), f"{prefix}trajectory.json")
    sequel = atif(*(old | marks for old in history), acts("b"), acts("a"))
    save(json.dumps(sequel), f"{prefix}trajectory.0.json")
    [run] = runs_in(tmp_path)
    assert outline_of(run) == [("user", "Fix it", ""), *(("call", name, "") for name in "aba")]
    assert not run.warnings


def test_atif_subagents_in_other_files(save, tmp_path):
    lost, found = ({"session_id": id, "trajectory_path": f"{id}.json"} for id in ("lost", "b"))
    back, deeper = {"trajectory_path": "main.json"}, {"trajectory_path": "more/c.json"}
    save(json.dumps(atif(acts("a", lost, found), acts("again", found))), "main.json")
    prompts = step("user", "You are a scout."), step("user", "Look")
    save(
        json.dumps(atif(*prompts, acts("b", deeper, back), session_id="b", trajectory_id="B")),
        "b.json",
    )
    save(json.dumps(atif(acts("c"), trajectory_id="C")), "more/c.json")
    [run] = runs_in(tmp_path / "main.json")
    assert outline_of(run) == [
        *(("call", "a", ""), ("thought", "You are a scout.", "B"), ("thought", "Look", "B")),
        *(("call", "b", "B"), ("call", "c", "C"), ("call", "again", "")),
    ]
    assert "lost.json" in run.warnings[0]


@pytest.mark.parametrize("name", ["../outside.json", "{}/outside.json", "link.json", "a\0"])
def test_atif_references_stay_inside_the_folder(name, save, tmp_path):
    outside = save(json.dumps(atif(acts("b"))), "outside.json")
    main = save(
        json.dumps(atif(acts("a"), continued_trajectory_ref=name.format(tmp_path))), "in/a.json"
    )
    (main.parent / "link.json").symlink_to(outside)
    [run] = runs_in(main)
    assert outline_of(run) == [("call", "a", "")]
    assert "not found" in run.warnings[0]


def test_a_broken_continuation_leaves_the_run_incomplete(save):
    save('{"steps": [', "b.json")
    [run] = runs_in(save(json.dumps(atif(acts("a"), continued_trajectory_ref="b.json")), "a.json"))
    assert "b.json" in run.incomplete
