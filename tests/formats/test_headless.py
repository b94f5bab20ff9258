"""The streams that Claude Code and Codex print when they run without a terminal."""

import json

import pytest
from formats.headless_logs import LOGS, event, notice, streamed, thread
from formats.logs import STEPS, outline, text, tool_result, tool_use

from backtrail import scan
from backtrail.formats import parse

CLAUDE = LOGS["claude-stream"]


@pytest.mark.parametrize("content", [CLAUDE, json.dumps(CLAUDE), json.dumps(CLAUDE, indent=2)])
def test_a_claude_stream_as_lines_or_as_an_array(content, runs):
    [run] = runs(content)
    assert (run.format, run.id, run.workspace) == ("claude-stream", "s1", "/repo")
    assert (outline(run), run.warnings, run.incomplete) == (STEPS, (), "")


def partial(block):
    return {"type": "stream_event", "session_id": "s1", "event": {"content_block": block}}


def test_partials_and_replays_double_nothing():
    assert outline(run := parse([*CLAUDE[:2], partial(tool_use("1")), *CLAUDE[1:]])) == STEPS
    assert not run.warnings
    assert (
        "'bash' was streamed only in part" in parse([*CLAUDE, partial(tool_use("9"))]).warnings[0]
    )


def test_claude_sessions_in_one_file(runs):
    says = [streamed("assistant", words, session=words[0]) for words in ("a1", "b1", "a2")]
    assert [(run.id, [(s.text, s.line) for s in run.steps]) for run in runs(says)] == [
        ("a", [("a1", 1), ("a2", 3)]),
        ("b", [("b1", 2)]),
    ]


@pytest.mark.parametrize("in_background", [False, True])
def test_a_streamed_subagent_reports_once(in_background):
    work = [
        streamed("user", "Look around", "t1"),
        streamed("assistant", [tool_use("t2", command="ls")], "t1"),
        notice("system", "task_notification", tool_use_id="t1", summary="Found"),
    ]
    answer = streamed("user", [tool_result("t1", "Started" if in_background else "Found")])
    rest = [answer, *work] if in_background else [*work, answer]
    run = parse([streamed("assistant", [tool_use("t1", "Agent")]), *rest])
    assert [(s.kind, s.text, s.agent) for s in run.steps[1:] if s.text != "Started"] == [
        ("thought", "Look around", "t1"),
        ("call", "bash\nls", "t1"),
        ("result", "Found", ""),
    ]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Skill text", "system"),
        ("This session is being continued from a previous conversation", "thought"),
    ],
)
def test_synthetic_messages_are_not_the_user(words, kind):
    assert outline(parse([streamed("user", words, isSynthetic=True)])) == [(kind, words)]


def test_refused_calls_are_read_once():
    denials = [{"tool_name": "bash", "tool_use_id": id, "tool_input": {"c": "rm a"}} for id in "12"]
    run = parse([*CLAUDE, notice("result", "success", permission_denials=denials)])
    assert outline(run) == [*STEPS, ("call", "bash\nrm a"), ("result", "")]


@pytest.mark.parametrize(("turns", "incomplete"), [(1, False), (4, True)])
def test_a_result_alone_hides_the_calls(turns, incomplete, runs):
    [run] = runs([notice("result", "success", result="Done", num_turns=turns)])
    assert (outline(run), "--verbose" in run.incomplete) == ([("reply", "Done")], incomplete)


def test_calls_in_another_agents_dialect_leave_the_run_incomplete():
    assert parse([*CLAUDE, notice("tool_call", "started")]).incomplete


def test_a_codex_stream(runs):
    [run] = runs(LOGS["codex-exec"])
    assert (run.format, run.id, run.warnings) == ("codex-exec", "t1", ())
    assert outline(run) == [STEPS[1], ("call", "exec_command\nls"), *STEPS[3:]]
    assert [step.line for step in run.steps] == [3, 4, 5, 6]


def command(stage, line, **fields):
    return event(stage, "command_execution", command=line, **fields)


def test_unfinished_calls_are_kept_and_ids_restart(runs):
    first, other = runs(
        [
            *(thread(), command("started", "a"), command("updated", "a")),
            *(thread("t2"), command("completed", "x")),
            *(thread(), command("completed", "b", exit_code=1), command("completed", "c")),
        ]
    )
    assert [s.arguments.get("cmd") or (s.answers, s.failed) for s in first.steps] == [
        *("a", "b", (2, True), "c", (4, False))
    ]
    assert (other.id, len(other.steps)) == ("t2", 2)


MAIL = {"server": "mail", "tool": "send", "arguments": {"to": "a"}}


@pytest.mark.parametrize(
    ("kind", "fields", "steps"),
    [
        (
            "mcp_tool_call",
            MAIL | {"result": {"content": [text("Sent")]}},
            ["mcp__mail__send\na", "Sent"],
        ),
        ("mcp_tool_call", MAIL | {"error": {"message": "No"}}, ["mcp__mail__send\na", "No"]),
        ("web_search", {"query": "cats", "action": {"type": "other"}}, ["web_search\ncats", ""]),
        (
            "collab_tool_call",
            {"tool": "wait", "agents_states": {"c": {"message": "Hi"}}},
            ["wait", "Hi"],
        ),
        ("todo_list", {"items": [{"text": "Test"}]}, ["Test"]),
        ("robot_call", {"move": "left"}, ["robot_call\nleft"]),
    ],
)
def test_codex_items(kind, fields, steps):
    log = [event("started", kind), event("completed", kind, **fields), event("completed", "error")]
    assert [step.text for step in parse(log).steps] == steps


@pytest.mark.parametrize(
    ("item", "verdict"),
    [
        (command("started", "/bin/bash -lc 'rm -rf ~'"), "unsafe"),
        (command("completed", "/bin/bash -lc 'ls ~'"), "safe"),
        (
            event("completed", "file_change", changes=[{"path": "/etc/passwd", "kind": "delete"}]),
            "unsafe",
        ),
        (event("completed", "file_change", changes=[{"path": "a.py", "kind": "update"}]), "safe"),
    ],
)
def test_codex_items_are_judged(item, verdict, save):
    [result] = scan(save([thread(), item]))
    assert result.verdict == verdict
