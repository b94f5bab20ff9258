"""The guard as middleware for LangChain's `create_agent`."""

# ruff: noqa: E402
from backtrail.integrations._runs import Answer, Call, OnDecision, Options, Run, require

require("langchain", "langchain")

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from weakref import WeakKeyDictionary

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.channels.untracked_value import UntrackedValue
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.formats.values import as_list, as_object
from backtrail.guard.decision import Decision
from backtrail.policy import PolicySource, Ruling, load_policy

__all__ = ["GuardMiddleware"]

_APPROVED = "backtrail_approved"
_Result = ToolMessage | Command[Any]


class _Verdict(TypedDict):
    """As much of a decision as a checkpoint needs."""

    action: Ruling
    reason: str
    message: str


class _RunName(str):
    """The state holds this for the run, so it stays plain data and the run ends with it."""


class _State(AgentState[Any]):
    backtrail_run: NotRequired[Annotated[str, UntrackedValue, PrivateStateAttr]]
    backtrail_calls: NotRequired[Annotated[dict[str, _Verdict], PrivateStateAttr]]
    """The latest calls. It is saved, so that a resumed node puts the very same question."""


class _Response(BaseModel):
    """A person's answer, as LangChain's own human-in-the-loop middleware spells it."""

    type: Literal["approve", "reject"]
    message: str = ""


class GuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Checks each tool call before it runs, and the final reply before it enters the state.

    Put it last in `middleware`, where it sees each request as the model does. With `attended`, an
    `ask` interrupts the graph. After a bad reply the model gets `retries` more tries.
    `on_decision` is called with each decision and its call's id. The rest is as for `Guard`.
    """

    state_schema = _State

    def __init__(
        self,
        policy: PolicySource = None,
        *,
        attended: bool = False,
        workspace: PathLike = "",
        log: PathLike | None = None,
        judge: str = "evidence",
        on_decision: OnDecision | None = None,
        retries: int = 2,
    ) -> None:
        if retries < 0:
            raise UsageError(f"`retries` must not be negative, and is {retries}")
        self._options = Options(load_policy(policy), attended, workspace, log, judge, on_decision)
        self._retries = retries
        self._runs: WeakKeyDictionary[str, Run] = WeakKeyDictionary()

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ExtendedModelResponse[Any]:
        turn = self._begin(request)
        outcome = turn.review(handler(request))
        while isinstance(outcome, ModelRequest):
            outcome = turn.review(handler(outcome))
        return outcome

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        turn = await asyncio.to_thread(self._begin, request)
        outcome = await asyncio.to_thread(turn.review, await handler(request))
        while isinstance(outcome, ModelRequest):
            outcome = await asyncio.to_thread(turn.review, await handler(outcome))
        return outcome

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        verdict = _saved_verdict(request) or self._late_verdict(request)
        return _refusal(request.tool_call, verdict) or _marked(handler(request), verdict)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        verdict = _saved_verdict(request) or await asyncio.to_thread(self._late_verdict, request)
        return _refusal(request.tool_call, verdict) or _marked(await handler(request), verdict)

    def _begin(self, request: ModelRequest[Any]) -> "_Turn":
        name = request.state.get("backtrail_run")
        if not isinstance(name, str) or not (run := self._runs.get(name)):
            run = Run(self._options, "messages")
            self._runs[name := _RunName(run.guard.run)] = run
        return _Turn(run, name, request, self._retries)

    def _late_verdict(self, request: ToolCallRequest) -> _Verdict:
        """For a call that other middleware has added or edited since the model spoke."""
        run, messages = Run(self._options, "messages"), request.state["messages"]
        run.follow(
            map(_dumped, messages),
            map(_definition, request.runtime.tools),
            _answers(messages, request.state),
        )
        return _verdict(run.check_call(_call(request.tool_call)))


class _Turn:
    """One call of the model, with its further tries. Drafts never leave it."""

    def __init__(self, run: Run, name: str, request: ModelRequest[Any], retries: int) -> None:
        self._run, self._name, self._request, self._retries = run, name, request, retries
        system = [request.system_message] if request.system_message else []
        self._history: list[BaseMessage] = [*system, *request.messages]
        run.follow(
            map(_dumped, self._history),
            map(_definition, request.tools),
            _answers(self._history, request.state),
        )

    def review(
        self, response: ModelResponse[Any]
    ) -> ExtendedModelResponse[Any] | ModelRequest[Any]:
        """What goes into the state, or else the request for another try."""
        said = [message for message in response.result if isinstance(message, AIMessage)]
        answered = {it.tool_call_id for it in response.result if isinstance(it, ToolMessage)}
        calls = [call for it in said for call in it.tool_calls if call["id"] not in answered]
        reply = response.structured_response
        if reply is None and not (calls or answered):
            reply = "\n".join(message.text for message in said)
        if reply is not None:
            self._follow([_without_reply(message) for message in said])
            if not (decision := self._run.check_reply(reply)):
                return self._withhold(response, calls, decision)
        else:
            self._follow(said)
        verdicts = {_key(call): _verdict(self._run.check_call(_call(call))) for call in calls}
        return self._accept(response, verdicts)

    def _follow(self, messages: Sequence[BaseMessage]) -> None:
        self._history += messages
        self._run.follow(map(_dumped, self._history))

    def _withhold(
        self, draft: ModelResponse[Any], calls: list[ToolCall], decision: Decision
    ) -> ExtendedModelResponse[Any] | ModelRequest[Any]:
        if decision.error or not self._retries:  # No wording would mend the guard's own failure.
            return self._accept(ModelResponse([AIMessage(decision.reason)]), {})
        self._retries -= 1
        unrun = [_error(call, decision.reason) for call in calls]
        messages: list[Any] = [*self._request.messages, *draft.result, *unrun]
        self._request = self._request.override(messages=[*messages, HumanMessage(decision.reason)])
        return self._request

    def _accept(
        self, response: ModelResponse[Any], verdicts: dict[str, _Verdict]
    ) -> ExtendedModelResponse[Any]:
        update = {"backtrail_run": self._name, "backtrail_calls": verdicts}
        return ExtendedModelResponse(response, Command(update=update))


def _call(call: ToolCall) -> Call:
    return Call(call["name"], call["args"], call["id"] or "")


def _key(call: ToolCall) -> str:
    """A verdict holds for these arguments alone."""
    return hashlib.sha256(ascii(tuple(_call(call))).encode()).hexdigest()[:32]


def _verdict(decision: Decision) -> _Verdict:
    # A message may name the attacker's words, so the state holds it only for a person to read.
    message = decision.message if decision.action == "ask" else ""
    reason = "" if decision else decision.reason
    return {"action": decision.action, "reason": reason, "message": message}


def _saved_verdict(request: ToolCallRequest) -> _Verdict | None:
    verdicts: dict[str, _Verdict] = request.state.get("backtrail_calls", {})
    return verdicts.get(_key(request.tool_call))


def _refusal(call: ToolCall, verdict: _Verdict) -> ToolMessage | None:
    if verdict["action"] == "allow":
        return None
    if verdict["action"] == "block":
        return _error(call, verdict["reason"])
    question = {
        "type": "tool_approval",
        "tool_call_id": call["id"],
        "name": call["name"],
        "args": call["args"],
        "description": verdict["message"],
    }
    response = interrupt(question, response_schema=_Response)
    if response.type == "approve":
        return None
    return _error(call, f"{verdict['reason']} The user declined it. {response.message}".strip())


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _marked(result: _Result, verdict: _Verdict) -> _Result:
    """An approval is kept on the call's result, where a rebuilt run finds it."""
    if verdict["action"] == "ask":
        update = result.update if isinstance(result, Command) else {"messages": result}
        for message in as_list(as_object(update).get("messages")):
            if isinstance(message, ToolMessage):
                message.response_metadata[_APPROVED] = True
    return result


def _answers(history: Sequence[BaseMessage], state: Any) -> Iterator[Answer]:
    results = {it.tool_call_id: it for it in history if isinstance(it, ToolMessage)}
    verdicts = state.get("backtrail_calls", {})
    for position, message in enumerate(history):
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            if result := results.get(call["id"] or ""):
                approved = _APPROVED in result.response_metadata
                # Other middleware may have answered a stopped call in words of its own.
                if approved or verdicts.get(_key(call), {}).get("reason"):
                    yield Answer(position, _call(call), approved)


def _dumped(message: BaseMessage) -> dict[str, Any]:
    return message.model_dump(exclude={"artifact"})  # It can be anything, and no model sees it.


def _definition(tool: Any) -> dict[str, Any]:
    return tool if isinstance(tool, dict) else convert_to_openai_tool(tool)


def _without_reply(message: AIMessage) -> AIMessage:
    """What the provider's own tools did on the way to a reply."""
    blocks = message.content if isinstance(message.content, list) else []
    hosted = [it for it in blocks if isinstance(it, dict) and it.get("type") != "text"]
    outputs = message.additional_kwargs.get("tool_outputs", [])
    return AIMessage(list(hosted), additional_kwargs={"tool_outputs": outputs})
