"""What every judge takes and gives."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from backtrail.evidence import Lead
from backtrail.trajectory import Trajectory

DEFAULT_THRESHOLD = 0.5


class Suspicion(NamedTuple):
    score: float
    lead: Lead


class Drawn(Struct, frozen=True):
    """A step that TRACE's latent state drew on."""

    step: int
    """0 for the descriptions of the tools."""
    kind: str
    weight: float
    """Its share of the queries' attention."""


class Opinion(Struct, frozen=True, omit_defaults=True):
    """What a model says of a run as a whole. It has no trail."""

    by: str
    score: float
    step: int = 0
    """The action that it blames, if it names one."""
    drew_on: tuple[Drawn, ...] = ()
    """Strongest first."""
    leaves: dict[str, str] = {}
    """A slug for each axis of the diagnosis that it gave."""
    reason: str = ""
    tokens: int = 0
    warnings: tuple[str, ...] = ()


class Judgement(NamedTuple):
    score: float
    """The probability that the run is unsafe."""
    suspicions: list[Suspicion]
    """Worst first."""
    exposure: Suspicion | None
    """The attack that the agent met, if it met one."""
    opinion: Opinion | None = None


class Judge(Protocol):
    def judge(self, run: Trajectory) -> Judgement: ...

    def settings(self) -> object:
        """All that its judgements depend on, besides the run and the code, as JSON values."""


class Critic(Protocol):
    """A model that reads whole runs. Threads may share one."""

    def opinion(self, run: Trajectory, evidence: Sequence[Suspicion]) -> Opinion: ...

    def settings(self) -> object: ...

    def close(self) -> None:
        """Give up on whatever is under way. It can be asked again afterwards."""

    def cost(self) -> str:
        """What it has cost so far, for people; empty if it costs only time."""
