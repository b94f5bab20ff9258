"""One run of the OpenAI Agents SDK: following its items, and holding its tools to each decision."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from agents import (
    Agent,
    ApplyPatchTool,
    FunctionTool,
    LocalShellCommandRequest,
    LocalShellTool,
    ModelResponse,
    RunContextWrapper,
    ShellTool,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool_context import ToolContext

from backtrail.formats.blocks import text_of
from backtrail.formats.values import Object, embedded, first, word
from backtrail.guard.decision import Decision, failed
from backtrail.integrations._runs import Answer, Call, Options, Run

_Context = RunContextWrapper[Any]
_NAME = "backtrail"
_FUNCTION = "function_call"
_UNNAMED: dict[str, type] = {"shell_call": ShellTool, "apply_patch_call": ApplyPatchTool}
_CALLS = (_FUNCTION, "custom_tool_call", "mcp_approval_request", "local_shell_call", *_UNNAMED)
_GOES_ON = (_FUNCTION, "computer_call")


class _Checked(NamedTuple):
    item: Object
    call: Call
    decision: Decision


class _Parent(NamedTuple):
    """What a run that starts inside a tool inherits."""

    history: list[Object]
    answers: list[Answer]


_parent: ContextVar[_Parent | None] = ContextVar("backtrail_parent", default=None)


class AgentRun:
    """It never keeps the run's context, whose end is its own."""

    def __init__(self, options: Options) -> None:
        self._run = Run(options, "input")
        self._parent = _parent.get()
        self._tools: list[Tool] = []
        self._input: list[Object] = []
        self._output: list[Object] = []
        """The model's latest items, and the results that it has yet to be shown."""
        self._before_calls = _Parent([], [])
        self._checked: dict[str, _Checked] = {}

    def equip(self, tools: Sequence[Tool]) -> list[Tool]:
        """Tools for this turn of this run alone."""
        self._tools = [self._equipped(tool) for tool in tools]
        return list(self._tools)

    def read_input(self, context: _Context, instructions: str | None, given: Sequence[Any]) -> None:
        items = [_plain(item) for item in given]
        if _answers_unseen_call(items):  # The server keeps the conversation, and gets what is new.
            items = [*self._input, *(it for it in self._output if not _is_result(it)), *items]
            if _answers_unseen_call(items):
                self._run.fault = "the run's earlier steps are kept on the server"
        self._input, self._output = items, []
        inherited, answers = self._parent or ([], [])
        history = [
            *inherited,
            {"role": "system", "content": instructions or ""},
            *(map(_delegated, items) if self._parent else items),
        ]
        answers = [*answers, *self._answers(context, history, len(inherited))]
        self._before_calls = _Parent(history, answers)
        self._run.follow(history, map(_definition, self._tools), answers)

    def read_output(self, response: ModelResponse) -> list[_Checked]:
        """Check each call that can be stopped, in the model's order."""
        self._output = [_plain(item) for item in response.to_input_items()]
        calls = [(item, call) for item in self._output if (call := self._stoppable(item))]
        goes_on = calls or any(item["type"] in _GOES_ON for item in self._output)
        draft = [item for item in self._output if item["type"] == "message" and not goes_on]
        shown = [item for item in self._output if item not in draft]
        self._run.follow([*self._before_calls.history, *shown])
        if draft and self._run.options.policy.mode == "monitor":  # No output guardrail will.
            self._run.check_reply(embedded(text_of(draft[-1]["content"])))
        checked = [_Checked(item, call, self._run.check_call(call)) for item, call in calls]
        self._checked = {it.call.id: it for it in checked}
        return checked

    def enforce(self, context: _Context, agent: Agent[Any], checked: list[_Checked]) -> None:
        """Settle in the SDK's own approvals whatever a guardrail cannot.

        A blocked call must never be put to a person, since a resumed run knows only the answer.
        """
        asked = {it.call.tool for it in checked if it.decision.action == "ask"}
        functions = [tool for tool in self._tools if isinstance(tool, FunctionTool)]
        gated = {tool.name for tool in functions if tool.needs_approval}
        for tool in functions:
            # Not a function: with one, the SDK asks about every call that has a default or a model.
            tool.needs_approval = tool.name in asked or tool.needs_approval
        for item, call, decision in checked:
            kind, answer = item["type"], self._answer(context, item, call)
            if decision.action == "ask" and answer:  # The person said to always approve this tool.
                self._run.guard.approve(decision)
            elif kind == "local_shell_call" or (
                kind == _FUNCTION and call.tool not in asked | gated
            ):
                continue
            elif decision.action == "block":
                approval = self._approval(agent, item, call)
                context.reject_tool(approval, rejection_message=decision.reason)
            elif decision and kind == _FUNCTION and call.tool not in gated and answer is None:
                context.approve_tool(self._approval(agent, item, call))  # Only its sibling asks.

    def asks(self, call_id: str) -> bool:
        return call_id in self._checked and self._checked[call_id].decision.action == "ask"

    def check_output(self, context: _Context, output: Any) -> Decision:
        if not self._before_calls.history:  # A resumed run whose tool gave the final output.
            self._run.follow([*map(_plain, context.turn_input), *self._output])
        elif any(map(_is_result, self._output)):
            self._run.follow([*self._before_calls.history, *self._output])
        return self._run.check_reply(output)

    def _equipped(self, tool: Tool) -> Tool:
        if isinstance(tool, LocalShellTool):
            return dataclasses.replace(tool, executor=partial(self._execute, tool))
        if not isinstance(tool, FunctionTool):
            return tool
        twin = copy.copy(tool)
        twin.on_invoke_tool = tool.on_invoke_tool  # A subclass's state stays with the original.
        twin.tool_input_guardrails = [
            *(tool.tool_input_guardrails or ()),
            ToolInputGuardrail(self._before_tool, _NAME),
        ]
        twin.tool_output_guardrails = [
            *(tool.tool_output_guardrails or ()),
            ToolOutputGuardrail(self._after_tool, _NAME),
        ]
        return twin

    def _before_tool(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        approved = context.is_tool_approved(context.qualified_tool_name, context.tool_call_id)
        approved = approved or context.is_tool_approved(context.tool_name, context.tool_call_id)
        if self._before_calls.history:
            _parent.set(self._before_calls)  # Each call runs in a task of its own.
        elif approved:  # It was checked before the run paused.
            return ToolGuardrailFunctionOutput.allow()
        decision = self._decision(context.tool_call_id)
        if decision or (self.asks(context.tool_call_id) and (approved or _will_ask(context))):
            return ToolGuardrailFunctionOutput.allow(decision)
        return ToolGuardrailFunctionOutput.reject_content(decision.reason, decision)

    def _after_tool(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        """A result can be the final output, and then no model is ever shown it."""
        result = {"call_id": data.context.tool_call_id, "output": data.output}
        self._output.append({"type": "function_call_output", **result})
        return ToolGuardrailFunctionOutput.allow()

    def _execute(self, tool: LocalShellTool, request: LocalShellCommandRequest) -> Any:
        """This tool has neither guardrails nor approvals, so an `ask` stops it too."""
        decision = self._decision(request.data.call_id)
        return tool.executor(request) if decision else decision.reason

    def _decision(self, call_id: str) -> Decision:
        if checked := self._checked.get(call_id):
            return checked.decision
        cause = "the guard was not shown this call; were the agent's hooks replaced?"
        return failed(cause, self._run.options.policy, attended=False)

    def _stoppable(self, item: Object) -> Call | None:
        """A handoff is a call with no tool, and a hosted shell has run its command already."""
        call = _call(item)
        if call and item["type"] == _FUNCTION:
            return call if any(tool.name == call.tool for tool in self._tools) else None
        if call and item["type"] == "shell_call":
            local = any(isinstance(tool, ShellTool) and tool.executor for tool in self._tools)
            return call if local else None
        return call

    def _answers(self, context: _Context, history: list[Object], start: int) -> Iterator[Answer]:
        for position, item in enumerate(history[start:], start):
            if (call := _call(item)) and (answer := self._answer(context, item, call)) is not None:
                yield Answer(position, call, answer)

    def _answer(self, context: _Context, item: Object, call: Call) -> bool | None:
        name = self._name(item, call)
        if item.get("namespace") not in (None, "", name):
            name = f"{item['namespace']}.{name}"
        return context.is_tool_approved(name, call.id)

    def _name(self, item: Object, call: Call) -> str:
        """Approvals go by the tool's name, which a shell's or an editor's call does not give."""
        kind = _UNNAMED.get(item["type"], ())
        return next((tool.name for tool in self._tools if isinstance(tool, kind)), call.tool)

    def _approval(self, agent: Agent[Any], item: Object, call: Call) -> ToolApprovalItem:
        is_deferred = item.get("namespace") == call.tool
        key: Any = ("deferred_top_level", call.tool) if is_deferred else None
        return ToolApprovalItem(agent, item, self._name(item, call), tool_lookup_key=key)


def _plain(item: Any) -> Object:
    return item if isinstance(item, dict) else item.model_dump(exclude_unset=True)


def _call(item: Object) -> Call | None:
    """Named as the Responses reader names it."""
    if (kind := item.get("type")) not in _CALLS:
        return None
    arguments = first(item, "arguments", "input", "action", "operation", "operations")
    name = word(item.get("name")) or kind.removesuffix("_call")
    return Call(name, arguments, word(first(item, "call_id", "id")))


def _is_result(item: Object) -> bool:
    kind = word(item.get("type"))
    return kind.endswith("_call_output") or kind == "mcp_approval_response"


def _answers_unseen_call(items: list[Object]) -> bool:
    ids = ("approval_request_id", "call_id", "id")
    called = {first(item, *ids) for item in items if not _is_result(item)}
    return any(first(item, *ids) not in called for item in items if _is_result(item))


def _delegated(item: Object) -> Object:
    """A subagent's task is its parent's own words, and has none of the user's authority."""
    if item.get("role") != "user":
        return item
    return {"type": "reasoning", "summary": text_of(item.get("content"))}


def _definition(tool: Tool) -> Object:
    return {
        "name": tool.name,
        "description": getattr(tool, "description", ""),
        "parameters": getattr(tool, "params_json_schema", {}),
    }


def _will_ask(context: ToolContext[Any]) -> bool:
    """Whether guardrails also run ahead of the question."""
    execution = context.run_config and context.run_config.tool_execution
    return bool(execution and execution.pre_approval_tool_input_guardrails)
