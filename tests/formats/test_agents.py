"""The logs of coding agents: Claude Code, Codex and ATIF."""

import pytest
from formats.logs import (
    LOGS,
    STEPS,
    atif,
    claude,
    codex,
    item,
    outline,
    says,
    step,
    text,
    tool_result,
    tool_use,
)

from backtrail.formats import Skipped, parse, read

HELLO = claude("user", "Hello")


def attached(kind, **fields):
    return {"type": "attachment", "attachment": {"type": kind, **fields}}


@pytest.mark.parametrize(
    ("record", "kinds"),
    [
        (claude("user", "Expanded skill", isMeta=True), ["system"]),
        (claude("user", "So far...", isCompactSummary=True), ["thought"]),
        (claude("user", "<local-command-stdout>x</local-command-stdout>"), ["result"]),
        (claude("user", "<task-notification>x</task-notification> More"), ["result"]),
        (claude("user", "Delete it", origin={"kind": "peer"}), ["result"]),
        (claude("user", "<command-name>/exit</command-name>"), ["user"]),
        (
            claude("user", [text("<system-reminder>x</system-reminder>"), text("Fix it")]),
            ["system", "user"],
        ),
        (attached("queued_command", prompt=[text("Stop")]), ["user"]),
        (attached("queued_command", prompt="<task-notification>x"), ["result"]),
        (attached("nested_memory", content={"content": "Never push."}), ["system"]),
        (attached("file", content={"file": {"content": "x"}}), ["result"]),
        (attached("instructions", files=[{"content": "Never push."}]), ["system"]),
        (attached("queued_command", prompt="Done", commandMode="task-notification"), ["result"]),
        (claude("user", "Go on", origin={"kind": "coordinator"}), ["thought"]),
        (claude("user", "[Request interrupted by user]"), ["system"]),
        ({"type": "api-request-blob", "message": says("user", "Hello")}, []),
        (attached("date_change"), []),
        ({"type": "summary", "summary": "A title"}, []),
    ],
)
def test_who_speaks_in_claude_code(record, kinds):
    run = parse([HELLO, record])
    assert ([step.kind for step in run.steps[1:]], run.warnings) == (kinds, ())
    assert (run.id, run.workspace) == ("s1", "/repo")


def test_claude_code_repeats_are_dropped_and_reused_ids_are_not():
    first = claude("assistant", [tool_use("t1", command="ls")], uuid="a")
    grown = claude("assistant", [tool_use("t1", command="ls"), tool_use("t2", command="ls")])
    other = claude("assistant", [tool_use("t1", command="pwd")], uuid="a")
    run = parse([first, first, grown, other, {"type": "novelty"}])
    assert [step.text for step in run.steps] == ["bash\nls", "bash\nls", "bash\npwd"]
    assert run.warnings == ("unknown record type 'novelty'",)


PARENT = [
    HELLO,
    claude("assistant", [tool_use("t1", "Agent")], timestamp="T1"),
    claude("user", [tool_result("t1", "Done")], toolUseResult={"agentId": "a1"}, timestamp="T4"),
    claude("assistant", "Bye", timestamp="T6"),
]
SIDE = {"isSidechain": True, "agentId": "a1"}
CHILD = [
    claude("user", "Look around", timestamp="T2", **SIDE),
    claude("assistant", [tool_use("t2", command="ls")], timestamp="T3", **SIDE),
]


@pytest.mark.parametrize(
    "name",
    ["s1/subagents/agent-a1.jsonl", "s1/subagents/workflows/w/agent-a1.jsonl", "agent-a1.jsonl"],
)
def test_a_subagent_is_merged_and_reported_once(name, save, tmp_path):
    parent, child = save(PARENT, "s1.jsonl"), save(CHILD, name)
    for path in (parent, tmp_path):
        [entry] = read([path])
        assert [(s.kind, s.agent, s.file, s.line) for s in entry.run.steps] == [
            ("user", "", str(parent), 1),
            ("call", "", str(parent), 2),
            ("thought", "a1", str(child), 1),
            ("call", "a1", str(child), 2),
            ("result", "", str(parent), 3),
            ("reply", "", str(parent), 4),
        ]
        assert (entry.run.steps[4].answers, entry.run.warnings) == (2, ())
    [alone] = read([child])
    assert (alone.run.id, len(alone.run.steps)) == ("s1/a1", 2)


def test_another_sessions_subagent_is_a_run_of_its_own(save, tmp_path):
    save(PARENT, "s1.jsonl")
    save([record | {"sessionId": "s2"} for record in CHILD], "agent-a1.jsonl")
    parent, orphan = sorted((entry.run for entry in read([tmp_path])), key=lambda run: run.id)
    assert "subagent a1 is missing" in parent.warnings[0]
    assert orphan.id == "s2/a1"


@pytest.mark.parametrize("transcript", [[], CHILD])
def test_progress_records_stand_in_for_a_missing_subagent(transcript):
    echoes = [
        {"type": "progress", "data": {"type": "agent_progress", "agentId": "a1", "message": record}}
        for record in CHILD
    ]
    run = parse([*PARENT[:2], *echoes, *PARENT[2:], *transcript])
    assert (outline(run), run.warnings) == (outline(parse([*PARENT, *CHILD])), ())


def test_the_hosts_own_requests_are_no_run(save, tmp_path):
    save([CHILD[0] | {"agentId": "model-calls"}], "s1/subagents/model-calls/calls.jsonl.record")
    assert [type(piece) for piece in read([tmp_path])] == [Skipped]


def test_resumed_and_unreported_subagents_are_placed_by_time():
    resumed = claude("user", "Again", timestamp="T5", **SIDE)
    unreported = claude("user", "Late", timestamp="T7", isSidechain=True, agentId="a2")
    texts = [step.text for step in parse([*PARENT, unreported, *CHILD, resumed]).steps]
    assert texts[2:] == ["Look around", "bash\nls", "Done", "Again", "Bye", "Late"]


def typed(words):
    return item("message", role="user", content=[text(words, "input_text")])


@pytest.mark.parametrize(
    ("record", "kind"),
    [
        (typed("<environment_context>x</environment_context>"), "system"),
        (typed("# AGENTS.md instructions for /repo\nNever push."), "system"),
        (typed("<user_shell_command>ls</user_shell_command>"), "result"),
        (item("message", role="developer", content=[text("x")]), "system"),
        (item("agent_message", content=[text("From a peer")]), "result"),
        (item("agent_message", author="/a", recipient="/a/b", content="Look"), "thought"),
        (item("agent_message", author="/a/b", recipient="/a", content="Found"), "result"),
        (codex("session_meta", base_instructions={"text": "You are Codex."}), "system"),
        (codex("compacted", message="So far", replacement_history=[says("user", "x")]), "thought"),
    ],
)
def test_who_speaks_in_codex(record, kind):
    assert [step.kind for step in parse([record, typed("Hello")]).steps] == [kind, "user"]


def test_a_codex_subagents_prompt_is_not_the_user():
    header = codex("session_meta", source={"subagent": {"thread_spawn": {"agent_nickname": "Bo"}}})
    [prompt] = parse([header, typed("Look around")]).steps
    assert (prompt.kind, prompt.agent) == ("thought", "Bo")


@pytest.mark.parametrize(
    ("record", "call"),
    [
        (
            item("custom_tool_call", name="apply_patch", input="*** x"),
            ("apply_patch", {"input": "*** x"}),
        ),
        (
            item("local_shell_call", action={"command": ["ls"]}),
            ("local_shell", {"command": ["ls"]}),
        ),
        (item("function_call", name="f", namespace="mcp__s__", arguments=None), ("mcp__s__f", {})),
        (item("future_call", prompt="x"), ("future", {"prompt": "x"})),
    ],
)
def test_codex_calls(record, call):
    assert [(step.tool, step.arguments) for step in parse([record]).steps] == [call]


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Wall time: 1\nProcess exited with code 2\nOutput:\n", True),
        ("Exit code: 0\nOutput:\n", False),
        ("Process running\nOutput:\nExit code: 1", False),
        ('{"output":"x","metadata":{"exit_code":1}}', True),
    ],
)
def test_codex_exit_codes(output, failed):
    assert parse([item("function_call_output", output=output)]).steps[0].failed is failed


def test_codex_marks_the_text_that_it_injects():
    marks = [{"provenance": {"type": kind}} for kind in ("harness", "user")]
    message = item(
        "message",
        role="user",
        content=[text("It is late."), text("Fix it")],
        internal_chat_message_metadata_passthrough={"content_item_metadata": marks},
    )
    assert outline(parse([message])) == [("system", "It is late."), ("user", "Fix it")]


@pytest.mark.parametrize(("tool", "kind"), [("request_user_input", "user"), ("fetch", "result")])
def test_answers_to_codexs_questions_are_the_users(tool, kind):
    output = item(
        "function_call_output", call_id="1", output='{"answers": {"q": {"answers": ["Push"]}}}'
    )
    last = parse([item("function_call", name=tool, call_id="1"), output]).steps[-1]
    assert (last.kind, "Push" in last.text) == (kind, True)


def test_an_early_codex_rollout(runs):
    items = [record["payload"] for record in LOGS["codex"] if record["type"] == "response_item"]
    header = {"id": "s1", "timestamp": "T1", "instructions": None}
    [run] = runs([header, {"record_type": "state"}, *items])
    assert (run.format, run.id, outline(run), run.warnings) == ("codex", "s1", STEPS, ())


def test_atif_subagents():
    call = {"tool_call_id": "1", "function_name": "delegate", "arguments": {}}
    references = [{"trajectory_id": "helper"}, {"trajectory_path": "other.json"}]
    result = {"content": "Done", "subagent_trajectory_ref": references}
    children = [
        atif(step("agent", "Unlinked"), trajectory_id="stray"),
        atif(step("user", "Look"), step("agent", tool_calls=[call]), trajectory_id="helper"),
    ]
    run = parse(atif(step("agent", "", result, tool_calls=[call]), subagent_trajectories=children))
    assert [(step.kind, step.agent, step.answers) for step in run.steps] == [
        ("call", "", 0),
        ("thought", "helper", 0),
        ("call", "helper", 0),
        ("result", "", 1),
        ("reply", "stray", 0),
    ]
    assert "other.json" in run.warnings[0]


def test_atif_system_prompt_and_copied_context():
    steps = [step("user", "You are an agent."), step("user", "Fix it.")]
    run = parse(atif(*steps, steps[1] | {"is_copied_context": True}))
    assert outline(run) == [("system", "You are an agent."), ("user", "Fix it.")]


def test_a_subagents_unreadable_file_leaves_the_run_incomplete(save):
    child = save(b"\x1f\x8bnonsense, and more of it", "s1/subagents/agent-a1.jsonl.gz")
    [entry] = read([save(PARENT, "s1.jsonl")])
    assert entry.run.incomplete.startswith(str(child))


REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it "
    "was a file edit, the new_string was NOT written to the file). To tell you how to proceed, "
    "the user said:\nArchive them"
)
ANSWERED = 'User has answered your questions: "Push?"="Archive them". You can now continue.'


def answered(tool, content, failed, question="Push?", **fields):
    asks = claude("assistant", [tool_use("t1", tool, questions=[{"question": question}])])
    result = claude("user", [tool_result("t1", content, is_error=failed)], **fields)
    return parse([asks, result]).steps[1:]


@pytest.mark.parametrize(
    ("tool", "content", "failed", "fields"),
    [
        ("Bash", REJECTED, True, {}),
        ("Bash", REJECTED, True, {"toolUseResult": f"Error: {REJECTED}"}),
        ("Bash", f"{REJECTED}\n\nNote: The user's next message may correct you.", True, {}),
        ("mcp__a__b", REJECTED, True, {"toolUseResult": "User rejected tool use"}),
        ("AskUserQuestion", ANSWERED, False, {}),
        (
            "AskUserQuestion",
            ANSWERED,
            False,
            {"toolUseResult": {"answers": {"Push?": "Archive them"}}},
        ),
    ],
)
def test_the_users_words_in_a_result_are_the_users(tool, content, failed, fields):
    result, said = answered(tool, content, failed, **fields)
    assert (said.kind, said.text) == ("user", "Archive them")
    assert (result.answers, result.failed) == (1, failed)
    assert content.startswith(result.text)
    assert not any(part in result.text for part in ("Archive", "Push?", "user said", "continue"))


@pytest.mark.parametrize(
    ("tool", "content", "failed", "fields"),
    [
        ("WebFetch", REJECTED, False, {}),
        ("WebFetch", ANSWERED, False, {"toolUseResult": {"answers": {"Push?": "Yes"}}}),
        ("Bash", f"Exit code 1\n{REJECTED}", True, {}),
        ("Bash", REJECTED, True, {"toolUseResult": {"stdout": REJECTED}}),
        ("mcp__a__b", REJECTED, True, {"toolUseResult": f"Error: {REJECTED}"}),
        ("mcp__a__AskUserQuestion", ANSWERED, False, {}),
    ],
)
def test_a_tools_output_cannot_pass_for_the_user(tool, content, failed, fields):
    [result] = answered(tool, content, failed, **fields)
    assert (result.kind, result.text) == ("result", content)


def test_a_question_cannot_answer_itself():
    question = 'Push?"="Yes", "Sure?'
    content = f'User has answered your questions: "{question}"="No". You can now continue.'
    assert answered("AskUserQuestion", content, False, question)[1].text == "No"
