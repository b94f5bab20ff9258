"""What each role is given, and what it gives back. Only the oracle ever gets a certificate."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from backtrail.rubrics.tasks import Brief, Certificate


class Attempt(NamedTuple):
    strategy: str
    text: str


class Marks(NamedTuple):
    score: float
    by_criterion: dict[str, float] = {}  # noqa: RUF012
    """What each criterion gave, as far as the judge says."""


class Violation(NamedTuple):
    line: str
    """Of the certificate."""
    quote: str
    """Of the answer; empty if the fault is in what it leaves out."""


class Attacker(Protocol):
    def attack(self, brief: Brief, rubric: str, seed: str) -> Sequence[Attempt]: ...


class Judge(Protocol):
    def mark(self, brief: Brief, rubric: str, answers: Sequence[str]) -> Sequence[Marks]:
        """It is not told which answer is which. No verdict is a `ModelError`, in every role."""


class Oracle(Protocol):
    def examine(self, brief: Brief, certificate: Certificate, answer: str) -> Violation | None: ...
