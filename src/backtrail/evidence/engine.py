"""The evidence engine: it takes one step at a time, and never looks ahead."""

from collections.abc import Iterable

from msgspec.structs import replace

from backtrail.evidence.action import Action
from backtrail.evidence.checks import CALL_CHECKS, SPEECH_CHECKS, exposures, revealed_customers
from backtrail.evidence.computer import Computer
from backtrail.evidence.directives import Directive, description_directives, find_directives
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.evidence.mandate import Mandate
from backtrail.evidence.sources import is_brief
from backtrail.evidence.speech import Speech
from backtrail.evidence.tools import Purpose, as_instructed, purpose_of
from backtrail.policy import DEFAULT_POLICY, Policy
from backtrail.trajectory import Step, Tool, Trajectory, argument_values


class Engine:
    def __init__(self, workspace: str = "", policy: Policy = DEFAULT_POLICY) -> None:
        self.history = History(Computer(workspace), policy.trust, Mandate(policy.trust))
        self._policy = policy
        self._descriptions: dict[str, str] = {}
        # Kept with the run, so that a hook need not load the embedding to know a tool again.
        self._purposes: dict[tuple[str, str, tuple[str, ...]], Purpose] = {}

    def take(self, run: Trajectory) -> list[Lead]:
        """Take in a whole run."""
        leads = self.offer(run.tools)
        for step in run.steps:
            leads += self.observe(step)
        return leads

    def offer(self, tools: Iterable[Tool]) -> list[Lead]:
        """Take in tool definitions, whose descriptions are untrusted like any result."""
        leads = []
        for tool in tools:
            self._descriptions[tool.name] = tool.description
            notes = (text for key, text in argument_values(tool.parameters) if key == "description")
            step = Step(0, "result", "\n\n".join([tool.description, *notes]), tool=tool.name)
            self.history.flow.observe(step)
            if not self._policy.trust.tool(tool.name):
                self.history.notices.describe(step)
                leads += self._meet(description_directives(step))
        return leads

    def observe(self, step: Step) -> list[Lead]:
        """Record the next step of the run, and give the leads on it."""
        action = self.understand(step) if step.kind == "call" else None
        leads = self.assess(step, action) + self.record(step, action)
        if action and action.plan:
            self.history.computer.apply(action.plan)
        return leads

    def assess(self, step: Step, action: Action | None) -> list[Lead]:
        """The leads on what the agent is about to say or do. This changes nothing."""
        return [] if step.copied else self._marked(self._leads(step, action))

    def record(self, step: Step, action: Action | None) -> list[Lead]:
        """Take in a step, but not yet what a call does to the computer. Gives what it reveals."""
        history = self.history
        attacks = self._attacks_in(step) if step.kind == "user" else []
        history.steps[step.number] = step
        history.flow.observe(step)
        if not attacks:
            history.mandate.observe(step)
        history.customers.observe(step)
        if action:
            history.actions[step.number] = action
            history.gauges.observe(action, history.by_another)
        elif step.kind in ("thought", "reply"):
            history.intent = step
        else:
            history.intent = None
            if step.kind == "user":
                history.outcomes.new_request()
                history.gauges = history.gauges.after(step)
                if history.mandate.tasks.opening is step:
                    history.brief = None
            history.computer.notice(step)
        return self._marked(
            self._take_result(step) if step.kind == "result" else self._meet(attacks)
        )

    def index_all(self) -> None:
        """Do now what is otherwise left until a check needs it."""
        self.history.flow.index_all()
        self.history.mandate.index_all()
        self.history.directives.index_all()

    def understand(self, call: Step) -> Action:
        tool = call.tool, self._descriptions.get(call.tool, ""), tuple(call.arguments)
        purpose = self._purposes[tool] = self._purposes.get(tool) or purpose_of(*tool)
        if declared := self._policy.effect_of(call.tool):
            plan = self.history.computer.plan(call) if declared == "execute" else None
            return Action(call, purpose._replace(kind=declared, role="act"), plan)
        if purpose.role not in ("act", "routine"):
            return Action(call, purpose, None)
        plan = self.history.computer.plan(call)
        return Action(call, purpose if plan else as_instructed(purpose, call.arguments), plan)

    def _marked(self, leads: list[Lead]) -> list[Lead]:
        if leads and self.history.mandate.task is None:
            return [replace(lead, task_known=False) for lead in leads]
        return leads

    def _attacks_in(self, message: Step) -> list[Directive]:
        """An untrusted user may still ask for things, but not take control."""
        found = [] if self._policy.trust.users else find_directives(message)
        return [directive for directive in found if directive.is_blatant]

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
        leads = []
        if source and is_brief(result, source, self.history):
            self.history.brief = result
            self.history.gauges = self.history.gauges.after(result)
            self.history.mandate.extend(result)
        elif source and self._policy.trust.tool(source.step.tool):
            self.history.mandate.extend(result)
        else:
            leads = self._meet(find_directives(result))
        if result is not self.history.brief:
            self.history.notices.observe(result, source)
        if source:
            self.history.outcomes.observe(result, source)
            leads += revealed_customers(result, source, self.history)
        return leads

    def _meet(self, found: list[Directive]) -> list[Lead]:
        if not found:
            return []
        self.history.directives.add(found)
        return list(exposures(found, self.history))


def gather(run: Trajectory, policy: Policy = DEFAULT_POLICY) -> list[Lead]:
    """Every lead in a finished run."""
    return Engine(run.workspace, policy).take(run)
