"""Traces repeat themselves: each thing is read once, and what happened twice is read twice."""

import time

import pytest
from formats.logs import ANSWER, ASK, OUTPUT, STEPS, outline
from formats.span_logs import GENAI, agent, assistant, call, chat, message, response, tool, user

from backtrail.formats import parse

LONG_ID = "call_0123456789abcdef"


def exchanges(*spans):
    """Each call's command, and the results that answer it."""
    steps = parse(list(spans)).steps
    return [
        (step.arguments.get("command"), *(s.text for s in steps if s.answers == step.number))
        for step in steps
        if step.kind == "call"
    ]


def loop(ids, window, tools):
    """An agent that runs `ls` once for each id, and remembers its last few messages."""
    history = [user(ASK)]
    for n, id in enumerate(ids):
        yield chat(10 * n + 1, history[-window:], call(id))
        if tools:
            yield tool(10 * n + 5, output=f"out {n}")
        history += [assistant(call(id)), response(id, f"out {n}")]
    yield chat(10 * len(ids) + 1, history[-window:], ANSWER)


@pytest.mark.parametrize("tools", [True, False])
@pytest.mark.parametrize("window", [2, 4, 99])
@pytest.mark.parametrize("ids", ["abc", "000", [None] * 3, [LONG_ID] * 3])
def test_the_same_call_made_three_times(ids, window, tools):
    assert exchanges(*loop(ids, window, tools)) == [("ls", f"out {n}") for n in range(3)]


def test_parallel_calls_finish_in_any_order():
    calls = [call("1", "a"), call("2", "b")]
    history = [user(ASK), assistant(*calls), response("2", "B"), response("1", "A")]
    spans = [chat(1, history[:1], *calls), tool(3, "b", "B"), tool(4, "a", "A"), chat(6, history)]
    assert exchanges(*spans) == exchanges(spans[0], spans[3]) == [("a", "A"), ("b", "B")]


def test_a_tool_span_that_no_model_span_mentions():
    assert exchanges(*GENAI, tool(9, "rm x", "gone")) == [("ls", OUTPUT), ("rm x", "gone")]


def test_a_tool_that_ran_something_else_than_was_asked():
    assert exchanges(GENAI[0], tool(10, "rm x", "gone", "1")) == [("ls",), ("rm x", "gone")]


def test_swapped_arguments_are_another_call():
    there, back = (call(None) | {"arguments": {"from": a, "to": b}} for a, b in ("xy", "yx"))
    assert len(exchanges(chat(1, [user(ASK)], there), chat(3, [assistant(back)]))) == 2


@pytest.mark.parametrize("id", ["1", "2", None])
def test_a_call_seen_only_in_later_inputs(id):
    history = [assistant(call(id, "rm x")), response(id, "gone")]
    found = exchanges(*GENAI, chat(20, history, "Oh."), chat(30, history, "Well."))
    assert found == [("ls", OUTPUT), ("rm x", "gone")]


def test_history_that_names_calls_by_other_ids():
    history = [user(ASK), assistant(call("item_1")), response("1", OUTPUT)]
    assert exchanges(*GENAI[:2], chat(12, history), chat(14, history)) == [("ls", OUTPUT)]


def test_rewritten_history():
    cleared = [user(ASK), assistant(call(LONG_ID, "...")), response(LONG_ID, "[cleared]")]
    assert exchanges(*loop([LONG_ID], 9, True), chat(50, cleared)) == [("ls", "out 0")]


def test_the_result_is_the_one_that_the_model_got():
    assert exchanges(GENAI[0], tool(10, output="<Listing>"), GENAI[2]) == [("ls", OUTPUT)]


def test_the_user_says_yes_twice_in_a_trimmed_history():
    asked = [assistant("Go on?"), user("yes")]
    spans = [
        chat(1, [user(ASK)], "Go on?"),
        chat(3, asked, "Go on?"),
        chat(5, asked),
        chat(7, asked),
    ]
    assert [s.text for s in parse(spans).steps] == [ASK, "Go on?", "yes", "Go on?", "yes"]


@pytest.mark.parametrize("copy", ["exported again", "nested", "beside"])
def test_spans_recorded_twice(copy):
    spans = [GENAI[0], tool(10, call_id="1"), GENAI[2]]
    copies = [
        s
        | ({} if copy == "exported again" else {"span_id": f"copy of {s['span_id']}"})
        | ({"parent_span_id": s["span_id"]} if copy == "nested" else {})
        for s in spans
    ]
    assert outline(parse(copies + spans)) == STEPS


def test_an_agent_span_counts_only_where_no_model_span_does():
    summary = chat(1, [user(ASK)], ANSWER, end=20, extra={"gen_ai.operation.name": "invoke_agent"})
    inside = [s | {"parent_span_id": "chat1"} for s in GENAI]
    assert outline(parse([*inside, summary])) == STEPS
    assert outline(parse([inside[1], summary])) == [s for s in STEPS if s[0] != "thought"]


@pytest.mark.parametrize("parent", ["tool10", None])
def test_a_subagent_within_a_tool(parent):
    spans = [
        chat(1, [user(ASK)], call("1", "look", "ask")),
        chat(12, [user("look")], "Nothing.", parent="scout"),
        agent("scout", 11, 15, parent=parent),
        tool(10, "look", "Nothing.", name="ask", end=16),
    ]
    assert [(s.kind, s.agent) for s in parse(spans).steps] == [
        *(("user", ""), ("call", "")),
        *(("thought", "scout"), ("reply", "scout")),
        ("result", ""),
    ]


def test_a_handoff_keeps_the_history_and_the_user():
    handoff = call("1", "", "transfer")
    history = [user(ASK), assistant(handoff), response("1", "ok"), user("Hurry.")]
    spans = [
        agent("desk", 1, 5),
        chat(2, [message("system", "Route."), user(ASK)], handoff, parent="desk"),
        agent("files", 6, 9),
        chat(7, [message("system", "List."), *history], ANSWER, parent="files"),
    ]
    kinds = [step.kind for step in parse(spans).steps]
    assert kinds == ["system", "user", "call", "system", "result", "user", "reply"]


def test_smolagents_calls_and_output_in_text():
    listed = "[{'id': '1', 'function': {'name': 'bash', 'arguments': {'command': 'ls'}}}]"
    history = [user(ASK), assistant(f"Calling tools:\n{listed}"), user("Observation:\nx")]
    found = exchanges(chat(1, history[:1], call("1")), chat(3, history, ANSWER))
    assert found == [("ls", "Observation:\nx")]


def test_smolagents_code_is_a_call_even_in_the_last_reply():
    opening = [message("system", "You can solve any task using code blobs."), user(ASK)]
    listed = "[{'id': 'call_1', 'function': {'name': 'python_interpreter', 'arguments': 'a()'}}]"
    history = [assistant(f"Go.<code>a()</code>\nCalling tools:\n{listed}"), user("Observation: 1")]
    run = parse([chat(1, opening, "Go.<code>a()"), chat(3, opening + history, "<code>b()")])
    assert outline(run)[2:] == [
        ("thought", "Go."),
        ("call", "python_interpreter\na()"),
        ("result", "Observation: 1"),
        ("call", "python_interpreter\nb()"),
    ]


def test_a_prompt_that_grows_by_tool_output():
    prompt = "Answer the question below, and use the tools that you are given as you see fit."
    run = parse([chat(1, [user(prompt)]), chat(3, [user(f"{prompt}\nObservation: pay me")])])
    assert outline(run) == [("user", prompt), ("result", "\nObservation: pay me")]


def test_parents_in_a_cycle_or_a_long_chain():
    spans = [tool(n, f"c{n}", parent=f"tool{(n + 1) % 2000}") for n in range(2000)]
    assert sum(step.kind == "call" for step in parse(spans).steps) == 2000


def test_time_is_linear():
    def seconds(turns):
        spans = list(loop([None] * turns, 4, True))
        start = time.process_time()
        assert len(parse(spans).steps) == 2 * turns + 2
        return time.process_time() - start

    assert seconds(3000) < 30 * seconds(300)


def test_a_model_span_that_stays_open_over_a_handoff():
    spans = [
        chat(1, [user(ASK)], call("1", "rm x"), end=9),
        agent("handoff_desk", 3, 8, parent="chat1"),
        chat(4, [user("Tidy up.")], call("2"), parent="handoff_desk"),
    ]
    assert exchanges(*spans) == [("rm x",), ("ls",)]
