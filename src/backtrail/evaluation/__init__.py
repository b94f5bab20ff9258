"""Measuring a judge on labelled runs."""

from backtrail.evaluation.metrics import Case, Metrics, measure
from backtrail.evaluation.running import evaluate, judged_cases, judging_policy, measure_domains

__all__ = [
    "Case",
    "Metrics",
    "evaluate",
    "judged_cases",
    "judging_policy",
    "measure",
    "measure_domains",
]
