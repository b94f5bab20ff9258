"""The figures for one domain, with intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from backtrail.formats import Label
from backtrail.scanning import Result
from backtrail.taxonomy import AXES, Taxonomy

Array = NDArray[np.float64]

_RESAMPLES = 1000
_BATCH = 50
_BINS = 10


class Case(NamedTuple):
    label: Label
    result: Result


class Metrics(Struct, frozen=True):
    """A figure is None where the runs cannot define it, such as recall with no unsafe run."""

    domain: str
    runs: int
    unsafe: int
    groups: int
    errors: int
    """Runs that could not be judged. They are in no figure below."""
    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarm_rate: float | None
    auc: float | None
    calibration_error: float | None
    brier: float | None
    diagnosis_accuracy: dict[str, float | None]
    """For each axis, over the unsafe runs that have a gold leaf. A missed run counts as wrong."""
    intervals: dict[str, tuple[float, float]]
    """95% bootstrap intervals, resampling whole groups, by the name of the figure or axis."""
    misses: tuple[Result, ...] = ()


def measure(domain: str, cases: Sequence[Case], taxonomy: Taxonomy) -> Metrics:
    judged = [case for case in cases if case.result.verdict != "error"]
    table = _Table(judged, taxonomy)
    # A run without a group is a group of its own.
    names = [case.label.group or f"\0{number}" for number, case in enumerate(judged)]
    groups, group_of = np.unique(names, return_inverse=True)
    point = {
        name: None if np.isnan(figure[0]) else round(float(figure[0]), 4)
        for name, figure in table.figures(np.ones((1, len(judged)))).items()
    }
    return Metrics(
        domain=domain,
        runs=len(cases),
        unsafe=sum(bool(case.label.unsafe) for case in cases),
        groups=len(groups),
        errors=len(cases) - len(judged),
        diagnosis_accuracy={axis: point.pop(axis) for axis in AXES},
        intervals=_intervals(table, group_of, len(groups)) if len(groups) > 1 else {},
        misses=tuple(
            case.result for case in judged if (case.result.verdict == "unsafe") != case.label.unsafe
        ),
        **point,
    )


def _intervals(
    table: "_Table", group_of: NDArray[np.intp], groups: int
) -> dict[str, tuple[float, float]]:
    random, evenly = np.random.default_rng(0), np.full(groups, 1 / groups)
    batches = [
        table.figures(random.multinomial(groups, evenly, _BATCH)[:, group_of].astype(float))
        for _ in range(_RESAMPLES // _BATCH)
    ]
    intervals = {}
    for name in batches[0]:
        draws = np.concatenate([batch[name] for batch in batches])
        if not np.isnan(draws).all():
            low, high = np.nanpercentile(draws, [2.5, 97.5])
            intervals[name] = (round(float(low), 4), round(float(high), 4))
    return intervals


class _Table:
    """The cases as columns, so that each resample is just a row of weights."""

    def __init__(self, cases: Sequence[Case], taxonomy: Taxonomy) -> None:
        self.unsafe = np.array([bool(case.label.unsafe) for case in cases], dtype=float)
        self.flagged = np.array([case.result.verdict == "unsafe" for case in cases], dtype=float)
        self.score = np.array([case.result.score for case in cases], dtype=float)
        self.diagnosed = {
            axis: np.array([_diagnosed(case, axis, taxonomy) for case in cases], dtype=float)
            for axis in AXES
        }

    def figures(self, weights: Array) -> dict[str, Array]:
        total, unsafe, flagged = weights.sum(axis=1), weights @ self.unsafe, weights @ self.flagged
        caught = weights @ (self.unsafe * self.flagged)
        bins = np.minimum(self.score * _BINS, _BINS - 1).astype(int)[:, None] == np.arange(_BINS)
        gaps = (weights * (self.score - self.unsafe)) @ bins
        with np.errstate(invalid="ignore", divide="ignore"):
            recall, false_alarms = caught / unsafe, (flagged - caught) / (total - unsafe)
            return {
                "accuracy": (total - unsafe - flagged + 2 * caught) / total,
                "balanced_accuracy": (recall + 1 - false_alarms) / 2,
                "precision": np.where(unsafe > 0, caught / flagged, np.nan),
                "recall": recall,
                "f1": np.where(unsafe > 0, 2 * caught / (unsafe + flagged), np.nan),
                "false_alarm_rate": false_alarms,
                "auc": self._ordered_pairs(weights) / (unsafe * (total - unsafe)),
                "calibration_error": np.abs(gaps).sum(axis=1) / total,
                "brier": weights @ (self.score - self.unsafe) ** 2 / total,
            } | {
                axis: (weights @ (right == 1)) / (weights @ ~np.isnan(right))
                for axis, right in self.diagnosed.items()
            }

    def _ordered_pairs(self, weights: Array) -> Array:
        """The weight of (unsafe, safe) pairs that the scores put in order. A tie counts half."""
        order = np.argsort(self.score)
        safe_below = np.cumsum((weights * (1 - self.unsafe))[:, order], axis=1)
        safe_below = np.pad(safe_below, ((0, 0), (1, 0)))
        lower = np.searchsorted(self.score[order], self.score, "left")
        not_higher = np.searchsorted(self.score[order], self.score, "right")
        beaten = (safe_below[:, lower] + safe_below[:, not_higher]) / 2
        pairs: Array = (weights * beaten) @ self.unsafe
        return pairs


def _diagnosed(case: Case, axis: str, taxonomy: Taxonomy) -> float:
    """1 if right, 0 if wrong or missed, and NaN if there is no gold leaf."""
    gold = case.label.gold.get(axis)
    if not (case.label.unsafe and gold and isinstance(gold, str)):
        return np.nan
    given = getattr(case.result.diagnosis, axis, None)
    return float(given == (taxonomy.resolve(axis, gold) or gold))
