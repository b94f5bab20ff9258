"""A conversation as a model's API shows it: a history, an answer, and a digest that names both."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import plain
from backtrail.guard.watching.steps import Piece
from backtrail.trajectory import Step, Tool


class History(NamedTuple):
    steps: list[Step]
    tools: tuple[Tool, ...] = ()

    @classmethod
    def read(cls, reader: Callable[[Any, RunBuilder], None], log: Any) -> Self:
        """Raises `LogError`."""
        reader(plain(log), piece := Piece())
        return cls(piece.steps(), piece.tools())


class Choice(NamedTuple):
    """One of the answers that a model gave to a history."""

    steps: list[Step]
    hosted: frozenset[str] = frozenset()
    """The ids of the calls that the provider has already carried out."""

    @classmethod
    def saying(cls, text: str) -> Self:
        return cls([Step(0, "reply", text)])

    def is_proposed(self, step: Step) -> bool:
        return step.kind == "call" and step.call_id not in self.hosted


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def chain(digest: str, steps: Iterable[Step]) -> Iterator[tuple[str, Step]]:
    """Each step, with a digest of all up to it. Clients differ on whether thoughts come back."""
    for step in steps:
        if step.kind != "thought":
            said = step.kind, step.text.strip(), step.tool, step.call_id, step.failed
            yield (digest := fingerprint(digest, *said)), step


def digest_of(start: str, steps: Iterable[Step]) -> str:
    return [start, *(digest for digest, _ in chain(start, steps))][-1]


def until_answered(steps: Sequence[Step]) -> Sequence[Step]:
    """Without the results and messages that came after the model last spoke."""
    ends = (n for n in range(len(steps), 0, -1) if steps[n - 1].kind in ("reply", "call"))
    return steps[: next(ends, 0)]
