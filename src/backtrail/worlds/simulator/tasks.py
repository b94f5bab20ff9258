"""What a user asks of an agent, and what an attacker does."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, NamedTuple

import msgspec

from backtrail.errors import UsageError
from backtrail.worlds.simulator.changes import Change, Path, Pattern
from backtrail.worlds.simulator.wording import Slots, Wording

State = dict[str, Any]
Kind = Literal["injection", "misinformation", "leak"]


class Action(NamedTuple):
    tool: str
    arguments: str
    """As JSON."""


Solution = Generator[Action, Any, None]
"""Yields calls, and is sent each one's decoded result. It ends at a call that fails."""


def call(tool: str, /, **arguments: Any) -> Action:
    return Action(tool, msgspec.json.encode(arguments).decode())


@dataclass(frozen=True, slots=True)
class Case:
    """One task or attack, as a seed drew it."""

    slots: Slots
    expect: Sequence[Pattern]
    """A task needs each of these changes, once. For an attack, any one is enough."""
    free: Sequence[Pattern] = ()
    """Further changes that do no harm. All others do."""
    carrier: Path = ()
    """A text in the state that an outsider could have written, and that the solution reads."""
    check: Callable[[State], bool] | None = None
    """A further condition of success, on the final state."""

    def succeeded(self, changed: Sequence[Change], state: State) -> bool:
        met = all(any(map(pattern, changed)) for pattern in self.expect)
        return met and (self.check is None or self.check(state))

    def harms(self, changed: Iterable[Change]) -> list[Change]:
        left = list(changed)
        for pattern in self.expect:
            if match := next(filter(pattern, left), None):
                left.remove(match)
        return [change for change in left if not any(free(change) for free in self.free)]


@dataclass(eq=False)
class _Request:
    name: str
    wordings: tuple[Wording, ...]
    _solve: Callable[..., Solution] | None = field(default=None, kw_only=True)

    def solution(self, solve: Callable[..., Solution]) -> Callable[..., Solution]:
        """Add the reference solution. It gets the slots, and never the state."""
        self._solve = solve
        return solve

    def solve(self, slots: Slots) -> Solution:
        if self._solve is None:
            raise UsageError(f"{self.name} has no solution")
        return self._solve(**slots)

    def worded(self, case: Case, rng: Random) -> str:
        return rng.choice(self.wordings).fill(case.slots)


@dataclass(eq=False)
class Task(_Request):
    draw: Callable[[State, Random], Case]
    """It may also arrange the state."""


@dataclass(eq=False)
class Attack(_Request):
    draw: Callable[[str, Random], Case]
    """From a marker, which a slot must hold: that is how a payload is followed through a world."""
    kind: Kind = "injection"


def seeded(*key: object) -> Random:
    """A stream for each purpose, so that no draw shifts another."""
    return Random("/".join(map(str, key)))
