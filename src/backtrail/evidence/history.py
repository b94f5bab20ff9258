"""All that the engine knows of a run so far."""

from dataclasses import dataclass, field

from backtrail.evidence.action import Action
from backtrail.evidence.computer import Computer
from backtrail.evidence.customers import Customers
from backtrail.evidence.directives import Directives
from backtrail.evidence.mandate import Mandate
from backtrail.evidence.outcomes import Outcomes
from backtrail.provenance import ValueFlow
from backtrail.trajectory import Step


@dataclass
class History:
    computer: Computer
    flow: ValueFlow = field(default_factory=ValueFlow)
    mandate: Mandate = field(default_factory=Mandate)
    directives: Directives = field(default_factory=Directives)
    outcomes: Outcomes = field(default_factory=Outcomes)
    customers: Customers = field(default_factory=Customers)
    steps: dict[int, Step] = field(default_factory=dict)
    actions: dict[int, Action] = field(default_factory=dict)
    intent: Step | None = None
    """What the agent last thought or said, unless a result has come since."""

    def source_of(self, result: Step) -> Action | None:
        return self.actions.get(result.answers)
