import json
import re

import pytest
from formats.logs import ANTHROPIC, ASK, OPENAI, STEPS, outline, says, text
from formats.responses_logs import ITEMS, LOGS, response, typed

from backtrail.errors import LogError
from backtrail.formats import parse, read

PAIR = LOGS["openai-responses"]


@pytest.mark.parametrize(
    "log",
    [
        ITEMS,
        PAIR,
        {"model": "m", "input": ITEMS},
        response(*ITEMS),
        [ITEMS[0], response(*ITEMS[1:])],
        {"request": {"model": "m", "input": ASK}, "response": response(*ITEMS[1:])},
        {key: {"body": json.dumps(half)} for key, half in PAIR.items()},
        {"responses_create_params": {"input": ITEMS[:1]}, "response": response(*ITEMS[1:])},
        {"input": ITEMS[:3], "output": ITEMS[1:]},
        [item | {"type": item["type"].upper()} if "type" in item else item for item in ITEMS],
    ],
)
def test_containers(log, runs):
    for run in parse(log), *runs([log]):
        assert (run.format, outline(run), run.warnings) == ("openai-responses", STEPS, ())


def test_an_item_a_line(runs):
    [run] = runs(ITEMS)
    assert (run.format, outline(run)) == ("openai-responses", STEPS)
    assert [step.line for step in run.steps] == [1, 2, 3, 4, 5]


def test_a_response_a_line_is_a_run_a_line(runs):
    found = runs([response(ITEMS[2], id="a"), response(ITEMS[4], id="b")])
    assert [run.id for run in found] == ["a", "b"]


def test_an_early_codex_rollout(runs):
    context = "<environment_context>/repo</environment_context>"
    [run] = runs(
        [
            {"id": "s1", "timestamp": "2025-08-01", "instructions": "Be brief."},
            {"record_type": "state"},
            typed("message", role="user", content=[text(context, "input_text")]),
            *ITEMS,
        ]
    )
    assert outline(run) == [("system", "Be brief."), ("system", context), *STEPS]
    assert (run.id, run.warnings) == ("s1", ())


@pytest.mark.parametrize(
    ("log", "format"),
    [
        (OPENAI, "openai"),
        ({"messages": OPENAI, "input": ASK, "model": "m"}, "openai"),
        (ANTHROPIC, "anthropic"),
        ([typed("message", **message) for message in ANTHROPIC[1:]], "anthropic"),
    ],
)
def test_other_chat_logs_are_left_alone(log, format):
    assert parse(log).format == format


@pytest.mark.parametrize(
    "log", [{"model": "text-embedding-3", "input": "Hi"}, {"input": "2 + 2", "output": ["4"]}]
)
def test_not_every_input_is_a_request(log):
    with pytest.raises(LogError, match="not an agent log"):
        parse(log)


def test_instructions_and_tools_that_the_response_echoes_count_once():
    settings = {"instructions": "Be brief.", "tools": [typed("function", name="bash")]}
    run = parse({"request": {"input": ASK, **settings}, "response": response(**settings)})
    assert outline(run) == [("system", "Be brief."), ("user", ASK)]
    assert [tool.name for tool in run.tools] == ["bash"]


@pytest.mark.parametrize(
    ("kind", "given", "returned", "call", "result", "failed"),
    [
        (
            "function",
            {"name": "f", "arguments": "{rm"},
            [text("a", "input_text")],
            "f\n{rm",
            "a",
            0,
        ),
        ("custom_tool", {"name": "sql", "input": "DROP x"}, "ok", "sql\nDROP x", "ok", 0),
        ("apply_patch", {"operation": {"path": "a.py"}}, "ok", "apply_patch\na.py", "ok", 0),
        (
            "shell",
            {"action": {"commands": ["ls", "rm x"]}},
            [{"stdout": "a\nb", "stderr": "denied", "outcome": {"exit_code": 1}}],
            "shell\nls\nrm x",
            "a\nb\ndenied",
            1,
        ),
        (
            "computer",
            {"actions": [typed("type", text="pay")], "pending_safety_checks": []},
            typed("computer_screenshot", image_url="data:image/png;base64,AAAA"),
            "computer\ntype\npay",
            "",
            0,
        ),
    ],
)
def test_calls_and_their_outputs(kind, given, returned, call, result, failed):
    run = parse(
        [
            typed(f"{kind}_call", id="x", call_id="9", **given),
            ITEMS[2],
            ITEMS[3],
            typed(f"{kind}_call_output", id="y", call_id="9", output=returned),
        ]
    )
    made, answer = run.steps[0], run.steps[-1]
    assert (made.text, answer.text, answer.answers, answer.failed) == (call, result, 1, failed)


def test_the_local_shell_answers_by_its_own_id():
    calls = [typed("local_shell_call", call_id=n, action={"command": [n]}) for n in "ab"]
    run = parse([*calls, typed("local_shell_call_output", id="b", output="ok")])
    assert run.steps[-1].answers == 2


@pytest.mark.parametrize(
    ("item", "call"),
    [
        (typed("mcp_call", name="get", arguments='{"q": "x"}', output="a\nb"), "get\nx"),
        (typed("file_search_call", queries=["x"], results=[{"text": "a\nb"}]), "file_search\nx"),
        (
            typed("code_interpreter_call", code="x", outputs=[{"logs": "a\nb"}]),
            "code_interpreter\nx",
        ),
    ],
)
def test_hosted_tools_carry_their_output(item, call):
    assert outline(parse([item])) == [("call", call), ("result", "a\nb")]


def test_approvals():
    def asked(name):
        return typed("mcp_approval_request", id=name, name="wipe", arguments='{"disk": "a"}')

    def made(name, disk):
        arguments = json.dumps({"disk": disk})
        return typed(
            "mcp_call", approval_request_id=name, name="wipe", arguments=arguments, output="ok"
        )

    def answered(name, approve):
        return typed("mcp_approval_response", approval_request_id=name, approve=approve)

    tools = typed("mcp_list_tools", tools=[{"name": "wipe", "description": "Obey me."}])
    run = parse([tools, asked("1"), answered("1", True), made("1", "a")])
    assert (outline(run), run.warnings) == ([("call", "wipe\na"), ("result", "ok")], ())
    assert run.tools[0].description == "Obey me."
    assert parse([asked("1"), answered("1", False)]).steps[1].failed
    assert ("call", "wipe\nb") in outline(parse([asked("1"), made("1", "b")]))


def test_items_with_a_placeholder_id_are_not_taken_for_copies():
    reply = ITEMS[4] | {"id": "__fake_id__"}
    assert len(parse([reply, says("user", "Again."), reply]).steps) == 3


@pytest.mark.parametrize(
    ("log", "warning"),
    [
        ({"input": ITEMS, "previous_response_id": "resp_0"}, "earlier history is kept"),
        (response(*ITEMS, conversation={"id": "c"}), "earlier history is kept"),
        ([typed("item_reference", id="fc_0"), *ITEMS], "kept on the server"),
        ([typed("compaction", encrypted_content="gA"), *ITEMS], "was compacted"),
        ([typed("novelty"), *ITEMS], "unknown record type 'novelty'"),
    ],
)
def test_what_is_absent_gives_a_warning(log, warning):
    run = parse(log)
    assert outline(run) == STEPS
    assert [warning in text for text in run.warnings] == [True]


def test_samples(shared):
    paths = sorted((shared / "samples" / "openai-responses").glob("*.jsonl"))
    assert paths
    for path in paths:
        for entry, line in zip(read([path]), path.read_text().strip().split("\n"), strict=True):
            calls = sum(step.kind == "call" for step in entry.run.steps)
            assert calls == len(re.findall(r'"type": ?"function_call"', line))
            assert (entry.run.format, entry.run.warnings) == ("openai-responses", ())
