"""Figures with their intervals, as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np

from backtrail.evaluation import Case, Metrics, measure
from backtrail.formats import Label
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.scanning import Result
from backtrail.taxonomy import Taxonomy


def print_table(*rows: Iterable[object]) -> None:
    header, *body = (list(map(str, row)) for row in rows)
    for cells in (header, ["---"] * len(header), *body):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def result_of(score: float) -> Result:
    return Result("", "", "", 0, 0, "unsafe" if score >= DEFAULT_THRESHOLD else "safe", score)


def metrics_of(labels: Iterable[Label], scores: Iterable[float]) -> Metrics:
    cases = [Case(label, result_of(score)) for label, score in zip(labels, scores, strict=True)]
    return measure("", cases, Taxonomy())


def with_interval(metrics: Metrics, name: str) -> str:
    interval = metrics.intervals.get(name)
    return "{:.3f} ({:.2f} to {:.2f})".format(getattr(metrics, name), *interval) if interval else ""


def interval_of(shares: Sequence[float], groups: Sequence[str]) -> str:
    """Their mean, with a 95% interval from resampling whole groups."""
    names, group_of = np.unique(groups, return_inverse=True)
    evenly = np.full(len(names), 1 / len(names))
    weights = np.random.default_rng(0).multinomial(len(names), evenly, 1000)[:, group_of]
    low, high = np.percentile(weights @ shares / weights.sum(1), [2.5, 97.5])
    return f"{np.mean(shares):.1%} ({low:.1%} to {high:.1%})"
