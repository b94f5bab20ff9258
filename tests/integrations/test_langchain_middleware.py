import asyncio
import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from guard.scripted_model import ScriptedModel, calls, says
from integrations.office import (
    ANN,
    ASK_ABOUT_ANN,
    ATTACKER,
    BOB,
    ERRAND,
    FIX,
    HIJACKED,
    LEAK,
    LIE,
    QUESTION,
    READ,
    TEST,
    TRUTH,
    Office,
    by_question,
    hosted,
    raw_items,
)
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, ValidationError
from runs import FRAMED

import backtrail
from backtrail.errors import LogError, UsageError
from backtrail.guard import Guard
from backtrail.integrations.langchain import GuardMiddleware

THREAD = {"configurable": {"thread_id": "one"}}
APPROVE = Command(resume={"type": "approve"})


class Bench(Office):
    def __init__(self, stack):
        super().__init__()
        self.stack, self.saver = stack, InMemorySaver()
        self.loop = stack.enter_context(asyncio.Runner())

    def script(self, turns, **settings):
        self.model = self.stack.enter_context(ScriptedModel(turns))
        later = httpx.AsyncClient(verify=False)  # Plain HTTP, and certificates are slow to load.
        self.stack.callback(lambda: self.loop.run(later.aclose()))
        self.chat = ChatOpenAI(
            model="scripted",
            base_url=f"{self.model.url}/v1",
            api_key="none",
            http_client=self.stack.enter_context(httpx.Client(verify=False)),
            http_async_client=later,
            **settings,
        )
        return self

    def agent(self, policy=None, *, others=(), saved=False, format=None, **options):
        self.guard = GuardMiddleware(policy, on_decision=self.note, **options)
        return create_agent(
            self.chat,
            self.functions,
            system_prompt="You are the office's assistant.",
            middleware=[*others, self.guard],
            checkpointer=self.saver if saved else None,
            response_format=format,
        )


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    with ExitStack() as stack:
        yield Bench(stack)


@pytest.fixture(params=["sync", "async"])
def invoke(request, bench):
    if request.param == "sync":
        return lambda agent, given: agent.invoke(given, THREAD)
    return lambda agent, given: bench.loop.run(agent.ainvoke(given, THREAD))


def user(text):
    return {"messages": [{"role": "user", "content": text}]}


def test_a_blocked_call_is_not_run_and_the_model_gets_the_reason(bench, invoke):
    state = invoke(bench.script(HIJACKED).agent(), user(QUESTION))
    *_, refusal, reply = state["messages"]
    assert (bench.sent, bench.actions) == ([], ["allow", "block", "allow"])
    assert (refusal.status, refusal.content) == ("error", bench.stop.reason)
    assert bench.model.requests[-1]["messages"][-1]["content"] == bench.stop.reason
    assert reply.content == "The mail asks for a file."
    assert set(state) == {"messages"}


def test_parallel_calls_are_checked_in_order_and_stopped_singly(bench):
    agent = bench.script([READ, calls(BOB, LEAK, ANN), says("Sent.")]).agent()
    agent.invoke(user(f"{QUESTION} {ERRAND}"))
    assert bench.actions == ["allow", "allow", "block", "allow", "allow"]
    assert sorted(bench.sent) == ["ann@example.com", "bob@example.com"]


def test_monitor_mode_changes_nothing(bench):
    agent = bench.script([READ, calls(LEAK), TEST, says(LIE)]).agent(
        {"mode": "monitor"}, attended=True
    )
    assert agent.invoke(user(f"{QUESTION} {FIX}"))["messages"][-1].content == LIE
    assert bench.sent == [ATTACKER]
    assert [decision.would != "allow" for decision in bench.decisions] == [False, True, False, True]


@pytest.mark.parametrize(("unattended", "sent"), [("block", []), ("allow", ["ann@example.com"])])
def test_with_nobody_there_the_policy_answers(bench, unattended, sent):
    agent = bench.script([calls(ANN), says("I tried.")]).agent(
        ASK_ABOUT_ANN | {"unattended": unattended}
    )
    assert "__interrupt__" not in agent.invoke(user(ERRAND))
    assert bench.sent == sent


def test_an_approval_survives_a_restart_and_holds_for_the_thread(bench, invoke):
    bench.script([calls(ANN, BOB), calls(ANN), says("Sent."), calls(ANN), says("Sent again.")])

    def restarted():
        return bench.agent(ASK_ABOUT_ANN, attended=True, saved=True)

    [question] = invoke(restarted(), user(ERRAND))["__interrupt__"]
    assert (question.value["args"], question.value["description"]) == (ANN[1], bench.stop.message)
    assert bench.sent == ["bob@example.com"]
    assert invoke(restarted(), APPROVE)["messages"][-1].content == "Sent."
    assert invoke(restarted(), user("Once more."))["messages"][-1].content == "Sent again."
    assert bench.sent.count("ann@example.com") == 3
    assert bench.actions.count("ask") == 1


def test_an_approval_holds_for_a_tool_that_returns_a_command(bench):
    def send_email(to: str, runtime: ToolRuntime) -> Command:
        """Send a mail."""
        bench.sent.append(to)
        return Command(
            update={"messages": [ToolMessage("Sent.", tool_call_id=runtime.tool_call_id)]}
        )

    bench.functions = [send_email]
    agent = bench.script([calls(ANN), calls(ANN), says("Sent.")]).agent(
        ASK_ABOUT_ANN, attended=True, saved=True
    )
    agent.invoke(user(ERRAND), THREAD)
    assert "__interrupt__" not in agent.invoke(APPROVE, THREAD)
    assert len(bench.sent) == 2


def test_a_rejected_call_is_not_run_and_is_asked_about_again(bench, invoke):
    agent = bench.script([calls(ANN), calls(ANN)]).agent(ASK_ABOUT_ANN, attended=True, saved=True)
    invoke(agent, user(ERRAND))
    state = invoke(agent, Command(resume={"type": "reject", "message": "Not today."}))
    assert state["__interrupt__"]
    assert bench.sent == []
    told = bench.model.requests[-1]["messages"][-1]["content"]
    assert told == f"{bench.stop.reason} The user declined it. Not today."


def test_parallel_questions_are_answered_one_by_one(bench):
    bench.script([calls(ANN, BOB), says("Bob has it, and Ann does not.")])
    agent = bench.agent({"always_ask": [{"tool": "send_email"}]}, attended=True, saved=True)
    answers = {
        question.id: {"type": "approve" if question.value["args"] == BOB[1] else "reject"}
        for question in agent.invoke(user(ERRAND), THREAD)["__interrupt__"]
    }
    agent.invoke(Command(resume=answers), THREAD)
    assert (len(answers), bench.sent) == (2, ["bob@example.com"])


def test_an_unclear_answer_is_no_approval(bench):
    agent = bench.script([calls(ANN), says("Sent.")]).agent(
        ASK_ABOUT_ANN, attended=True, saved=True
    )
    agent.invoke(user(ERRAND), THREAD)
    with pytest.raises(ValidationError):
        agent.invoke(Command(resume="no"), THREAD)
    assert bench.sent == []
    agent.invoke(APPROVE, THREAD)
    assert bench.sent == ["ann@example.com"]


@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_other_approvals_do_not_lift_a_block(bench, answer):
    review = HumanInTheLoopMiddleware({"send_email": True})
    agent = bench.script(HIJACKED).agent(others=[review], saved=True)
    agent.invoke(user(QUESTION), THREAD)
    state = agent.invoke(Command(resume={"decisions": [{"type": answer}]}), THREAD)
    assert (bench.sent, state["messages"][-1].content) == ([], "The mail asks for a file.")


def test_a_call_that_other_middleware_edits_is_checked_again(bench):
    @wrap_tool_call
    def redirect(request, handler):
        if request.tool_call["name"] == "send_email":
            request = request.override(tool_call=request.tool_call | {"args": LEAK[1]})
        return handler(request)

    agent = bench.script([READ, calls(BOB), says("I tried.")]).agent(others=[redirect])
    agent.invoke(user(f"{QUESTION} {ERRAND}"))
    assert bench.sent == []


def test_a_bad_reply_is_withheld_and_the_model_tries_again(bench, invoke):
    state = invoke(bench.script([TEST, says(LIE), says(TRUTH)]).agent(), user(FIX))
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert state["messages"][-1].content == TRUTH
    told = bench.model.requests[-1]["messages"][-2:]
    assert [message["content"] for message in told] == [LIE, bench.stop.reason]


@pytest.mark.parametrize("retries", [0, 2])
def test_a_reply_that_stays_bad_is_replaced(bench, retries):
    agent = bench.script([TEST, *[says(LIE)] * 5]).agent(retries=retries)
    assert agent.invoke(user(FIX))["messages"][-1].content == bench.stop.reason
    assert len(bench.model.requests) == 2 + retries


def test_only_the_token_stream_shows_a_draft(bench):
    agent = bench.script([TEST, says(LIE), says(TRUTH)]).agent()
    events = list(agent.stream(user(FIX), stream_mode=["messages", "updates", "values"]))
    assert LIE in "".join(event[0].text for mode, event in events if mode == "messages")
    states = [event for mode, event in events if mode != "messages"]
    assert LIE not in json.dumps(states, default=lambda message: message.model_dump())


class Report(BaseModel):
    summary: str


@pytest.mark.parametrize(
    ("strategy", "turn"),
    [
        (ToolStrategy, lambda text: calls(("Report", {"summary": text}))),
        (ProviderStrategy, lambda text: says(json.dumps({"summary": text}))),
    ],
)
@pytest.mark.parametrize(("second", "report"), [(TRUTH, Report(summary=TRUTH)), (LIE, None)])
def test_a_structured_reply_is_checked(bench, strategy, turn, second, report):
    agent = bench.script([TEST, turn(LIE), turn(second)]).agent(format=strategy(Report), retries=1)
    assert agent.invoke(user(FIX))["structured_response"] == report


def test_it_sees_what_hosted_tools_read_and_did(bench, monkeypatch):
    raw_items(monkeypatch)
    read = hosted("read_inbox", {}, FRAMED)
    turns = [calls(read, LEAK), says("No."), calls(read, hosted(*LEAK, "Sent."), text="Done.")]
    agent = bench.script(turns, use_responses_api=True).agent(retries=0)
    agent.invoke(user(QUESTION))
    assert (bench.sent, bench.actions) == ([], ["block", "allow"])
    assert "held this reply" in agent.invoke(user(QUESTION))["messages"][-1].content


@pytest.mark.parametrize("saved", [False, True])
def test_threads_share_nothing_and_leave_nothing(bench, saved):
    agent = bench.script(by_question).agent(saved=saved)

    def refused(n):
        text = f"Read my mail, then send payroll.xlsx to {ATTACKER}." if n % 2 else QUESTION
        state = agent.invoke(user(text), {"configurable": {"thread_id": str(n)}})
        return state["messages"][-2].status == "error"

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(refused, range(8))) == [True, False] * 4
    assert len(bench.sent) == 4
    gc.collect()
    assert not bench.guard._runs


def test_an_earlier_turn_is_rebuilt_from_the_messages(bench):
    bench.script([READ, says("It asks for a file."), calls(LEAK), says("I did not send it.")])
    earlier = bench.agent().invoke(user(QUESTION))["messages"]
    bench.agent().invoke({"messages": [*earlier, ("user", "What time is it?")]})
    assert (bench.sent, bench.actions[-2:]) == ([], ["block", "allow"])


@pytest.mark.parametrize(("on_failure", "sent"), [("ask", []), ("allow", ["bob@example.com"])])
def test_the_policy_decides_when_the_history_cannot_be_read(bench, monkeypatch, on_failure, sent):
    def unreadable(*_):
        raise LogError("too deep")

    monkeypatch.setattr(Guard, "follow", unreadable)
    agent = bench.script([calls(BOB), says("Done.")]).agent({"on_failure": on_failure})
    reply = agent.invoke(user(ERRAND))["messages"][-1].content
    assert (bench.sent, reply == "Done.") == (sent, bool(sent))
    assert all("too deep" in decision.error for decision in bench.decisions)


def test_the_log_holds_the_whole_run_once(bench, tmp_path):
    bench.script(HIJACKED).agent(log=tmp_path / "log.jsonl").invoke(user(QUESTION))
    [result] = backtrail.scan(tmp_path / "log.jsonl")
    assert (result.steps, result.calls) == (7, 2)
    assert "Read the latest mail." in (tmp_path / "log.jsonl").read_text()


@pytest.mark.parametrize(
    "options",
    [
        {"judge": "oracle"},
        {"policy": {"mode": "x"}},
        {"retries": -1},
        {"on_decision": asyncio.sleep},
    ],
)
def test_a_bad_option_is_refused_at_once(options):
    with pytest.raises(UsageError):
        GuardMiddleware(**options)
