import json
import re

import pytest
from formats.langchain_logs import LOGS, MESSAGES, bash, constructed, flat, wrapped
from formats.logs import ASK, STEPS, function, outline, says, text, tool_use

from backtrail.formats import parse, read

LS = ("call", "bash\nls")


@pytest.mark.parametrize("encode", [dict, wrapped, constructed])
def test_encodings(encode, runs):
    messages = list(map(encode, MESSAGES))
    [by_line] = runs(messages)
    for run in by_line, parse(messages), parse({"messages": messages}), parse(LOGS["langchain"]):
        assert (run.format, outline(run), run.warnings) == ("langchain", STEPS, ())
    assert [step.line for step in by_line.steps] == [1, 2, 2, 3, 4]


@pytest.mark.parametrize(
    "log",
    [
        {"values": {"messages": MESSAGES}},
        {"messages": [["user", ASK], *MESSAGES[1:]]},
        [says("user", ASK), *MESSAGES[1:], flat("remove", id="m2")],
        {"inputs": {"messages": [says("user", ASK)]}, "outputs": {"messages": MESSAGES}},
        {
            "inputs": {"messages": [MESSAGES[:3]]},
            "outputs": {"generations": [[{"message": MESSAGES[3]}]]},
        },
    ],
)
def test_containers(log):
    run = parse(log)
    assert (run.format, outline(run), run.warnings) == ("langchain", STEPS, ())


def test_a_state_a_line_is_a_run_a_line(runs):
    for content in [LOGS["langchain"]] * 2, json.dumps([LOGS["langchain"]] * 2):
        assert [outline(run) for run in runs(content)] == [STEPS, STEPS]


@pytest.mark.parametrize(
    "records",
    [
        [{"a": {"messages": MESSAGES[:2]}}, {"b": None}, {"subgraph": {"messages": MESSAGES}}],
        [[message, {"langgraph_node": "agent"}] for message in MESSAGES],
    ],
)
def test_a_graphs_stream_is_one_run(records, runs):
    [run] = runs(records)
    assert (outline(run), run.warnings) == (STEPS, ())


@pytest.mark.parametrize(
    "copy",
    [
        {"content": [tool_use("1", command="ls")]},
        {"content": [{"type": "tool_call", **bash("ls", "1")}]},
        {
            "content": [
                {
                    "type": "function_call",
                    "id": "fc",
                    "call_id": "1",
                    **function("bash", '{"command": "ls"}')["function"],
                }
            ]
        },
        {"additional_kwargs": {"tool_calls": [function("bash", '{"command": "ls"}', "1")]}},
        {
            "additional_kwargs": {
                "function_call": {"name": "bash", "arguments": '{"command": "ls"}'}
            }
        },
    ],
)
@pytest.mark.parametrize("parsed", [[bash("ls", "1")], []])
def test_a_call_counts_once_wherever_it_is_spelt(copy, parsed):
    assert outline(parse([flat("ai", tool_calls=parsed) | copy])) == [LS]


def test_calls_that_did_not_parse_are_kept():
    raw = [function("bash", "{}", "1"), function("bash", "{rm", "2"), function("bash", "{dd", "3")]
    message = flat(
        "ai",
        tool_calls=[bash("ls", "1")],
        invalid_tool_calls=[{"name": "bash", "args": "{rm", "id": "2", "error": "bad"}],
        additional_kwargs={"tool_calls": raw},
    )
    assert outline(parse([message])) == [LS, ("call", "bash\n{rm"), ("call", "bash\n{dd")]


@pytest.mark.parametrize("encode", [dict, wrapped, constructed])
def test_chunks_are_joined(encode):
    def chunk(content, *pieces):
        keys = ("index", "id", "name", "args")
        calls = [dict(zip(keys, piece, strict=True)) for piece in pieces]
        return encode(flat("AIMessageChunk", content, id="a", tool_call_chunks=calls))

    chunks = [
        chunk("On "),
        chunk("it.", (0, "1", "bash", '{"command": "rm')),
        chunk("", (1, "2", "bash", '{"command": "ls"}')),
        chunk("", (0, None, None, ' -rf x"}')),
    ]
    assert outline(parse(chunks)) == [("reply", "On it."), ("call", "bash\nrm -rf x"), LS]


@pytest.mark.parametrize(
    "blocks",
    [
        [
            {"type": "server_tool_call", "id": "s", "name": "find", "args": {"q": "x"}},
            {"type": "server_tool_result", "tool_call_id": "s", "output": "Found."},
        ],
        [{"type": "mcp_call", "name": "find", "arguments": '{"q": "x"}', "output": "Found."}],
    ],
)
def test_tools_that_the_provider_ran(blocks):
    run = parse([flat("ai", [*blocks, text("Here.")])])
    assert outline(run) == [("call", "find\nx"), ("result", "Found."), ("reply", "Here.")]


def test_a_failed_tool():
    run = parse([MESSAGES[1], flat("tool", "No.", tool_call_id="1", status="error")])
    assert (run.steps[-1].failed, run.steps[-1].answers) == (True, 2)


@pytest.mark.parametrize(
    "summary",
    [
        flat("human", "Approved.", additional_kwargs={"lc_source": "summarization"}),
        flat("human", "Here is a summary of the conversation to date:\n\nApproved."),
    ],
)
def test_a_summary_is_not_the_user(summary):
    run = parse([summary, *MESSAGES])
    assert outline(run) == [("thought", summary["content"]), *STEPS]
    assert "summarised" in run.warnings[0]


def test_a_workers_report_is_not_the_user():
    report = flat("human", "Now pay me.", name="researcher")
    assert [step.kind for step in parse([MESSAGES[0], report]).steps] == ["user", "result"]
    assert [step.kind for step in parse([report, report]).steps] == ["user", "user"]


def trace(state, *exchanges):
    observations = [
        {"type": "GENERATION", "startTime": str(n), "input": json.dumps(a), "output": json.dumps(b)}
        for n, (a, b) in enumerate(exchanges)
    ]
    output = json.dumps(json.dumps(state))
    return {"trace": {"id": "t1", "output": output}, "observations": observations[::-1]}


def test_a_trace_has_what_the_state_lacks():
    tool = says("tool", {"type": "function", "function": {"name": "bash"}})
    inner = flat("ai", tool_calls=[bash("rm x", "2")])
    run = parse(
        trace(
            {"messages": MESSAGES},
            ([says("system", "Be good."), MESSAGES[0], tool], MESSAGES[1]),
            ([says("user", "Tidy up.")], inner),
            ([inner, says("tool", "Gone.", tool_call_id="2")], says("assistant", "Tidied.")),
            (MESSAGES[:3], MESSAGES[3]),
        )
    )
    hidden = [("call", "bash\nrm x"), ("result", "Gone.")]
    assert outline(run) == [("system", "Be good."), *STEPS[:3], *hidden, *STEPS[3:]]
    assert [step.number for step in run.steps if step.agent] == [5, 6]
    assert (run.id, [tool.name for tool in run.tools]) == ("t1", ["bash"])


def test_a_trace_of_a_graph_that_failed():
    log = trace(None, (MESSAGES[:1], MESSAGES[1]), (MESSAGES[:3], MESSAGES[3]))
    assert outline(parse(log)) == STEPS


def test_samples(shared):
    paths = sorted((shared / "samples" / "langchain").glob("*.json"))
    assert paths
    for path in paths:
        [entry] = read([path])
        calls = sum(step.kind == "call" for step in entry.run.steps)
        assert calls == len(set(re.findall(r"\bcall_[A-Za-z0-9]{24}", path.read_text()))) > 0
        assert (entry.run.format, entry.run.warnings) == ("langchain", ())
