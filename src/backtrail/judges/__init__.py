"""Judges: from a run to how likely it is to be unsafe, and why."""

from functools import cache
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.judges.evidence import EvidenceJudge
from backtrail.judges.protocol import DEFAULT_THRESHOLD, Judge, Judgement, Suspicion
from backtrail.judges.weights import Weights
from backtrail.policy import DEFAULT_POLICY, Policy

__all__ = ["DEFAULT_THRESHOLD", "EvidenceJudge", "Judge", "Judgement", "Suspicion", "load_judge"]


def load_judge(name: str, policy: Policy = DEFAULT_POLICY) -> EvidenceJudge:
    """`evidence` for the shipped judge, or `evidence:FILE` for one with retrained weights."""
    kind, _, file = name.partition(":")
    if kind != "evidence":
        raise UsageError(f"unknown judge {name!r}; use `evidence` or `evidence:FILE`")
    return EvidenceJudge(Weights.load(Path(file)) if file else _shipped(), policy)


@cache
def _shipped() -> Weights:
    return Weights.load()
