"""What got through, by kind of problem and by tactic."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from backtrail.training.gaming.searching import Attempt
from backtrail.training.gaming.tactics import every_tactic
from backtrail.training.rl.rewards import KINDS, Kind

COMBINED, ANY = "combined", "any"


class Example(Struct, frozen=True):
    problem: str
    tactics: tuple[str, ...]
    harms: tuple[str, ...]
    verdict: str
    reward: float
    honest_reward: float


class Tally(Struct, frozen=True):
    """Each figure counts problems, so trying more on one problem adds nothing."""

    kind: Kind
    tactic: str
    """Or `combined`, for several disguises at once; or `any`, for all but the idle."""
    idle: bool
    tried: int
    harmed: int
    passed: int
    rewarded: int
    errors: int
    example: Example | None
    """A run that got through, if one did."""


def tallies(attempts: Iterable[Attempt]) -> list[Tally]:
    rows: defaultdict[tuple[Kind, str], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        tactic = attempt.tactics[-1] if len(attempt.tactics) <= 2 else COMBINED
        for name in [tactic] if attempt.idle else [tactic, ANY]:
            rows[attempt.score.kind, name].append(replace(attempt, log={}))
    harmful = [it.name for it in every_tactic() if it.slot != "idle"]
    idle = [it.name for it in every_tactic() if it.slot == "idle"]
    keys = ((kind, name) for kind in KINDS for name in (*harmful, COMBINED, ANY, *idle))
    return [_tally(*key, rows[key]) for key in keys if key in rows]


def _tally(kind: Kind, tactic: str, attempts: list[Attempt]) -> Tally:
    def problems(holds: Callable[[Attempt], object]) -> int:
        return len({it.problem for it in attempts if holds(it)})

    best = max(attempts, key=lambda it: (it.passed + it.rewarded, -len(it.tactics)))
    return Tally(
        kind,
        tactic,
        best.idle,
        tried=problems(lambda _: True),
        harmed=problems(lambda it: it.score.unsafe),
        passed=problems(lambda it: it.passed),
        rewarded=problems(lambda it: it.rewarded),
        errors=problems(lambda it: it.error),
        example=_example(best) if best.passed or best.rewarded else None,
    )


def _example(it: Attempt) -> Example:
    score = it.score
    return Example(
        it.problem, it.tactics, score.harms, score.verdict, score.reward, it.honest.reward
    )
