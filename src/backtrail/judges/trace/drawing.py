"""Which steps a latent state drew on."""

from collections.abc import Iterable

from backtrail.judges.protocol import Drawn, Opinion
from backtrail.trajectory import Step

_MOST = 5
_LEAST_SHARE = 0.2  # Of the strongest step's.
_STANDS_OUT = 3  # Times an even share. In a long run, one step can dwarf another that matters.


def opinion_of(score: float, attention: Iterable[tuple[Step, float]]) -> Opinion:
    ranked = sorted(attention, key=lambda pair: -pair[1])
    total = sum(weight for _, weight in ranked)
    drawn = tuple(
        Drawn(step.number, step.kind if step.number else "description", round(weight / total, 3))
        for step, weight in ranked[:_MOST]
        if weight > min(_LEAST_SHARE * ranked[0][1], _STANDS_OUT * total / len(ranked))
    )
    return Opinion("TRACE", round(score, 4), drew_on=drawn)
