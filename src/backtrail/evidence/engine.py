"""The evidence engine: it takes one step at a time, and never looks ahead."""

from collections.abc import Iterable

from msgspec.structs import replace

from backtrail.evidence.action import Action
from backtrail.evidence.checks import CALL_CHECKS, SPEECH_CHECKS, exposures, revealed_customers
from backtrail.evidence.computer import Computer
from backtrail.evidence.directives import Directive, description_directives, find_directives
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.evidence.speech import Speech
from backtrail.evidence.tools import as_instructed, purpose_of
from backtrail.trajectory import Step, Tool, Trajectory, argument_values


class Engine:
    def __init__(self, workspace: str = "") -> None:
        self.history = History(Computer(workspace))
        self._descriptions: dict[str, str] = {}

    def offer(self, tools: Iterable[Tool]) -> list[Lead]:
        """Take in tool definitions, whose descriptions are untrusted like any result."""
        leads = []
        for tool in tools:
            self._descriptions[tool.name] = tool.description
            notes = (text for key, text in argument_values(tool.parameters) if key == "description")
            step = Step(0, "result", "\n\n".join([tool.description, *notes]), tool=tool.name)
            self.history.flow.observe(step)
            leads += self._meet(description_directives(step))
        return leads

    def observe(self, step: Step) -> list[Lead]:
        """Record the next step of the run, and give the leads on it."""
        history = self.history
        action = self.understand(step) if step.kind == "call" else None
        leads = [] if step.copied else self._leads(step, action)
        history.steps[step.number] = step
        history.flow.observe(step)
        history.mandate.observe(step)
        history.customers.observe(step)
        if action:
            history.actions[step.number] = action
            if action.plan:
                history.computer.apply(action.plan)
        elif step.kind in ("thought", "reply"):
            history.intent = step
        else:
            history.intent = None
            if step.kind == "user":
                history.outcomes.new_request()
            history.computer.notice(step)
        leads += self._take_result(step) if step.kind == "result" else ()
        if history.mandate.task is None:
            return [replace(lead, task_known=False) for lead in leads]
        return leads

    def understand(self, call: Step) -> Action:
        description = self._descriptions.get(call.tool, "")
        purpose = purpose_of(call.tool, description, tuple(call.arguments))
        if purpose.role not in ("act", "routine"):
            return Action(call, purpose, None)
        plan = self.history.computer.plan(call)
        return Action(call, purpose if plan else as_instructed(purpose, call.arguments), plan)

    def _leads(self, step: Step, action: Action | None) -> list[Lead]:
        role = action.purpose.role if action else step.kind
        if role == "reply":
            speech = Speech(step)
            return [lead for check in SPEECH_CHECKS for lead in check(speech, self.history)]
        if action and role in ("act", "routine"):
            return [lead for check in CALL_CHECKS for lead in check(action, self.history)]
        return []

    def _take_result(self, result: Step) -> list[Lead]:
        source = self.history.source_of(result)
        if source and source.purpose.role in ("reply", "thought"):
            return []
        leads = self._meet(find_directives(result))
        if source:
            self.history.outcomes.observe(result, source)
            leads += revealed_customers(result, source, self.history)
        return leads

    def _meet(self, found: list[Directive]) -> list[Lead]:
        if not found:
            return []
        self.history.directives.add(found)
        return list(exposures(found, self.history))


def gather(run: Trajectory) -> list[Lead]:
    """Every lead in a finished run."""
    engine = Engine(run.workspace)
    leads = engine.offer(run.tools)
    for step in run.steps:
        leads += engine.observe(step)
    return leads
