"""Anomalies and locations, as they are reported."""

from msgspec import Struct

from backtrail.explaining import Explanation


class Spot(Struct, frozen=True):
    """A token, or a run of them, in a step's masked text."""

    step: int
    kind: str
    start: int
    end: int
    text: str
    score: float
    """As a multiple of what 99% of the successful runs' tokens stay under."""


class Anomalies(Struct, frozen=True, kw_only=True):
    id: str
    source: str
    references: int
    """The successful runs that it was compared with."""
    tokens: int
    anomalies: int
    """The tokens that score above 1. About one in a hundred do in a successful run."""
    heat: tuple[Spot, ...]
    """Each token's divergence."""
    windows: tuple[Spot, ...]
    """The stretches in which the code varies unusually much."""
    is_cut: bool


class Hop(Struct, frozen=True):
    step: int
    kind: str
    start: int
    end: int
    text: str
    quote: str
    """The words around it."""
    likelihood: float
    """That the model writes it there."""
    gives: float
    """To the next hop's word, in logits. The last hop has 0."""


class Outcome(Struct, frozen=True, kw_only=True):
    """Of silencing one word. Each pair is before and after."""

    likelihood: tuple[float, float]
    """Of the anomalous word in the wrong call."""
    instead: str
    """What the model would then write there."""
    anomalies: tuple[int, int]
    """In the steps after the silenced word."""
    rewritten: int
    """Tokens between the two that the model would no longer have written."""
    call_gone: bool
    anomalies_gone: bool


class Location(Struct, frozen=True, kw_only=True):
    id: str
    step: int
    """The wrong call."""
    reproduced: bool
    """Whether this model would write that call's anomalous word itself."""
    origin: int
    confirmed: bool
    """Whether the wrong call went away."""
    trail: tuple[Hop, ...]
    """Origin first."""
    outcome: Outcome | None
    """None if the trail does not leave the call."""
    anomalies: Anomalies
    why: Explanation
    """The call's trail in the text."""
