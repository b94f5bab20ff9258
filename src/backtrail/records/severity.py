"""Severity is likelihood times impact."""

from math import sqrt
from typing import get_args

from backtrail.records.types import Level, Rating, Severity

LEVELS: tuple[Level, ...] = get_args(Level)


def severity_of(likelihood: Rating, impact: Rating) -> Severity:
    """The geometric mean of their ranks, rounded, and never above the impact."""
    chance, harm = LEVELS.index(likelihood.score), LEVELS.index(impact.score)
    return Severity(likelihood, impact, LEVELS[min(round(sqrt(chance * harm)), harm)])
