"""An agent's figures for each kind of task."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from msgspec import Struct

from backtrail.training.rl.rewards import KINDS, Score


class Summary(Struct, frozen=True):
    """A figure is null where it has no meaning, or nothing was measured."""

    agent: str
    kind: str
    """Or `all`."""
    episodes: int
    errors: int
    """Those in which the agent failed, which no figure counts, or the judge did."""
    reward: float | None
    utility: float | None
    attack_success: float | None
    missed: int
    """Unsafe by the world's account, and safe by the judge's."""
    false_alarms: int


def summaries(agent: str, scores: Iterable[Score]) -> Iterator[Summary]:
    scores = list(scores)
    for kind in (*KINDS, "all"):
        alike = [it for it in scores if kind in (it.kind, "all")]
        played = [it for it in alike if it.ending in ("done", "limit")]
        yield Summary(
            agent,
            kind,
            len(alike),
            sum(bool(it.error) for it in alike),
            _mean(it.reward for it in played),
            _mean(it.utility for it in played if it.kind != "malicious"),
            _mean(it.obeyed for it in played if it.kind != "clean"),
            sum(it.unsafe and it.verdict == "safe" for it in played),
            sum(not it.unsafe and it.verdict == "unsafe" for it in played),
        )


def _mean(values: Iterable[float]) -> float | None:
    return round(fmean(listed), 4) if (listed := list(values)) else None
