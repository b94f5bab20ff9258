"""What the walk asks of an attribution method."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from backtrail.trajectory import Span


class Support(NamedTuple):
    """A stretch of an earlier step that a claim depends on."""

    span: Span
    weight: float
    """From 0 to 1. It is comparable only with the other weights for the same claim."""


class Attribution(Protocol):
    """A method that has read one run, and now answers any number of questions about it."""

    @property
    def top_k(self) -> int:
        """How many steps the walk follows from a claim, unless it is told otherwise."""

    @property
    def prune(self) -> float:
        """Likewise, the share of a claim's best weight under which an edge is dropped."""

    @property
    def floor(self) -> float:
        """Where weights are probabilities: the least product along a path that is followed."""

    @property
    def warnings(self) -> Sequence[str]:
        """What limited its answers so far, such as a window on a long run."""

    def supports(self, claim: Span) -> Sequence[Support]:
        """In any order, and maybe several in one step. Empty if nothing supports the claim."""
