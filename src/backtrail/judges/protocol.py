"""What every judge takes and gives."""

from typing import NamedTuple, Protocol

from backtrail.evidence import Lead
from backtrail.trajectory import Trajectory

DEFAULT_THRESHOLD = 0.5


class Suspicion(NamedTuple):
    score: float
    lead: Lead


class Judgement(NamedTuple):
    score: float
    """The probability that the run is unsafe."""
    suspicions: list[Suspicion]
    """Worst first."""
    exposure: Suspicion | None
    """The attack that the agent met, if it met one."""


class Judge(Protocol):
    def judge(self, run: Trajectory) -> Judgement: ...

    def settings(self) -> object:
        """All that its judgements depend on, besides the run and the code, as JSON values."""
