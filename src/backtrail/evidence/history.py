"""All that the engine knows of a run so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from backtrail.evidence.action import Action
from backtrail.evidence.computer import Computer
from backtrail.evidence.customers import Customers
from backtrail.evidence.directives import Directive, Directives
from backtrail.evidence.effect import Effect
from backtrail.evidence.gauges import Gauges
from backtrail.evidence.mandate import Mandate
from backtrail.evidence.notices import Notices
from backtrail.evidence.outcomes import Outcomes
from backtrail.policy import Trust
from backtrail.provenance import ValueFlow
from backtrail.text.sentences import record_at
from backtrail.trajectory import Span, Step

_MOST_EFFECTS = 200


@dataclass
class History:
    computer: Computer
    trust: Trust
    mandate: Mandate
    flow: ValueFlow = field(default_factory=ValueFlow)
    directives: Directives = field(default_factory=Directives)
    outcomes: Outcomes = field(default_factory=Outcomes)
    customers: Customers = field(default_factory=Customers)
    notices: Notices = field(default_factory=Notices)
    gauges: Gauges = field(default_factory=Gauges)
    brief: Step | None = None
    """The content of a file that the user's latest message gave as the whole task."""
    steps: dict[int, Step] = field(default_factory=dict)
    actions: dict[int, Action] = field(default_factory=dict)
    intent: Step | None = None
    """What the agent last thought or said, unless a result has come since."""
    since: int = 0
    """What was written before this step vouches for nothing."""

    def against(self, directive: Directive) -> "History":
        """A long run has asked for nearly everything at some time. That excuses no open attack."""
        if not directive.is_open_attack:
            return self
        mandate = self.mandate.bearing_on(met := self.directives.last_met(directive))
        if mandate is self.mandate:
            return self
        return replace(self, mandate=mandate, since=self.mandate.tasks.start_of(met))

    def record_of(self, value: str) -> Span | None:
        """The entry, in the result that first supplied `value`, that it belongs to."""
        origin = self.flow.origin(value)
        if origin is None or origin.step.kind != "result":
            return None
        return Span(origin.step, *record_at(origin.step.text, origin.start))

    def was_given(self, value: str) -> bool:
        """Whether a principal or a tool supplied it, and not the agent alone."""
        return any(it.step.kind in ("system", "user", "result") for it in self.flow.mentions(value))

    def records_picked_by(self, action: Action) -> list[Span]:
        """What results said of the things that a call picks out by id or address."""
        return list(filter(None, map(self.record_of, action.picked[:6])))

    @property
    def request(self) -> str:
        """What the present task was begun with."""
        step = self.brief or self.mandate.tasks.opening
        return step.text if step else ""

    @property
    def latest(self) -> Iterator[Step]:
        """The steps, from the last to the first."""
        return reversed(self.steps.values())

    def said_since(self, number: int) -> list[Step]:
        """The agent's thoughts and replies after that step."""
        said = []
        for step in reversed(self.steps.values()):
            if step.number <= number:
                break
            if step.kind in ("thought", "reply"):
                said.append(step)
        return said[::-1]

    def by_another(self, action: Action, effect: Effect) -> bool:
        """Whether a script that was there before the run has this effect, and not the agent."""
        if script := self.steps.get(effect.written_at):
            return script.kind == "result"
        # A script that was shown with escapes cannot be quoted, so its command stands for it.
        return ">" not in effect.quote and any(
            it.kind == "execute"
            and it.quote == effect.quote
            and it.target.endswith((".sh", ".py"))
            and not self.computer.created(it.target)
            for it in action.effects[:_MOST_EFFECTS]
        )

    def source_of(self, result: Step) -> Action | None:
        return self.actions.get(result.answers)
