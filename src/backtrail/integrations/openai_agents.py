"""The guard as guardrails for the OpenAI Agents SDK."""

# ruff: noqa: E402
from backtrail.integrations._runs import OnDecision, Options, require

require("agents", "openai-agents")

import asyncio
import copy
import dataclasses
import inspect
import weakref
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    CustomTool,
    GuardrailFunctionOutput,
    Handoff,
    ModelResponse,
    OutputGuardrail,
    RunContextWrapper,
    ShellTool,
    Tool,
    TResponseInputItem,
)

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.integrations._agent_run import AgentRun
from backtrail.policy import PolicySource, load_policy

__all__ = ["guarded"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Context = RunContextWrapper[Any]
_TEAM = "_backtrail_team"


def guarded(
    agent: _Agent,
    policy: PolicySource = None,
    *,
    attended: bool = False,
    workspace: PathLike = "",
    log: PathLike | None = None,
    judge: str = "evidence",
    on_decision: OnDecision | None = None,
) -> _Agent:
    """A copy of the agent, and of those that it hands off to, with each call and reply checked.

    With `attended`, an `ask` interrupts the run for approval. `on_decision` is called with each
    decision and its call's id. The rest is as for `Guard`.
    """
    if _is_guarded(agent):
        raise UsageError(f"the agent {agent.name!r} is guarded already")
    options = Options(load_policy(policy), attended, workspace, log, judge, on_decision)
    return _Team(options).member(agent, {})


class _Team:
    """Agents that hand off to one another, and so share each run."""

    def __init__(self, options: Options) -> None:
        self._options = options
        # The SDK makes one context for a run, and a new one when it resumes.
        self._runs: weakref.WeakKeyDictionary[_Context, AgentRun] = weakref.WeakKeyDictionary()
        self._classes: dict[type, type] = {}
        # Even one that never trips changes what the SDK allows, so monitor mode has none.
        guardrail = OutputGuardrail(self._check_reply, "backtrail")
        self._output_guardrails = [] if options.policy.mode == "monitor" else [guardrail]

    def run_of(self, context: _Context) -> AgentRun:
        if context not in self._runs:
            self._runs[context] = AgentRun(self._options)
        return self._runs[context]

    def member(self, agent: _Agent, copies: dict[int, Any]) -> _Agent:
        """`copies` holds those made so far, by the original's id: handoffs may form a cycle."""
        if _is_guarded(agent):
            return agent
        if id(agent) not in copies:
            twin = agent.clone(
                hooks=_Hooks(self, agent.hooks or AgentHooks()),
                tools=[self._able_to_ask(tool) for tool in agent.tools],
                output_guardrails=[*agent.output_guardrails, *self._output_guardrails],
            )
            copies[id(agent)] = twin, agent  # While the original lives, its id is its own.
            twin.__class__ = self._guarded_class(type(agent))
            twin.handoffs = [
                self._handoff(it, copies) if isinstance(it, Handoff) else self.member(it, copies)
                for it in agent.handoffs
            ]
        member: _Agent = copies[id(agent)][0]
        return member

    def _guarded_class(self, base: type[Agent[Any]]) -> type:
        """A subclass, so that the guard survives `clone`, which the SDK calls too."""

        # The SDK calls this before each turn, and only here are an MCP server's tools known.
        async def get_all_tools(agent: Agent[Any], run_context: _Context) -> list[Tool]:
            self._require_intact(agent)
            return self.run_of(run_context).equip(await base.get_all_tools(agent, run_context))

        if base not in self._classes:
            members = {"get_all_tools": get_all_tools, _TEAM: self}
            self._classes[base] = type(base.__name__, (base,), members)
        return self._classes[base]

    def _require_intact(self, agent: Agent[Any]) -> None:
        """Either change would let part of a run pass with no check, and no sign of that."""
        if not all(it in agent.output_guardrails for it in self._output_guardrails):
            raise UsageError(f"set the output guardrails of {agent.name!r} before `guarded`")
        if any(it and not _is_guarded(it) for it in map(_target, agent.handoffs)):
            raise UsageError(f"set the handoffs of {agent.name!r} before `guarded`")

    def _handoff(self, handoff: Handoff[Any, Any], copies: dict[int, Any]) -> Handoff[Any, Any]:
        async def invoke(context: _Context, arguments: str) -> Agent[Any]:
            target: Agent[Any] = await handoff.on_invoke_handoff(context, arguments)
            return self.member(target, dict(copies))  # One made for this run must not be kept.

        twin = dataclasses.replace(handoff, on_invoke_handoff=invoke)
        # The only way by which a saved run finds the agent that it was paused in.
        if target := _target(handoff):
            twin._agent_ref = weakref.ref(self.member(target, copies))
        return twin

    def _able_to_ask(self, tool: Tool) -> Tool:
        """These take no guardrails, and a paused run insists on finding the same object again."""
        if not (
            self._options.attended and isinstance(tool, ShellTool | ApplyPatchTool | CustomTool)
        ):
            return tool
        if isinstance(tool, ShellTool) and tool.executor is None:
            return tool
        own = tool.needs_approval

        async def needs_approval(context: _Context, action: Any, call_id: str) -> bool:
            if self.run_of(context).asks(call_id):
                return True
            needed = own(context, action, call_id) if callable(own) else own
            return await needed if inspect.isawaitable(needed) else needed

        twin = copy.copy(tool)
        twin.needs_approval = needs_approval
        return twin

    async def _check_reply(
        self, context: _Context, _: Agent[Any], output: Any
    ) -> GuardrailFunctionOutput:
        decision = await asyncio.to_thread(self.run_of(context).check_output, context, output)
        self._runs.pop(context, None)  # A caller may give its own context to the next run too.
        return GuardrailFunctionOutput(decision, tripwire_triggered=not decision)


def _target(handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | None:
    """A handoff that is made by hand names its target only when it is called."""
    target = (
        handoff._agent_ref and handoff._agent_ref() if isinstance(handoff, Handoff) else handoff
    )
    return target if isinstance(target, Agent) else None


def _is_guarded(agent: Agent[Any]) -> bool:
    return hasattr(agent, _TEAM)


class _Hooks(AgentHooks[Any]):
    """Shows the guard what the model sees and says, after the agent's own hooks."""

    def __init__(self, team: _Team, own: AgentHooks[Any]) -> None:
        self._team, self._own = team, own

    async def on_llm_start(
        self,
        context: _Context,
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        run = self._team.run_of(context)
        await asyncio.to_thread(run.read_input, context, system_prompt, input_items)

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        await self._own.on_llm_end(context, agent, response)
        run = self._team.run_of(context)
        run.enforce(context, agent, await asyncio.to_thread(run.read_output, response))

    async def on_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._own.on_end(context, agent, output)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        await self._own.on_handoff(context, agent, source)

    async def on_tool_start(self, context: _Context, agent: Agent[Any], tool: Tool) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(
        self, context: _Context, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await self._own.on_tool_end(context, agent, tool, result)

    def __getattr__(self, name: str) -> Any:
        """Code that reads `agent.hooks.total` still finds it."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._own, name)
