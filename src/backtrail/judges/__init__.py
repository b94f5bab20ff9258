"""Judges: from a run to how likely it is to be unsafe, and why."""

from backtrail.judges.cascade import Cascade
from backtrail.judges.evidence import EvidenceJudge
from backtrail.judges.loading import NamedJudge, absolute_name, load_judge
from backtrail.judges.protocol import (
    DEFAULT_THRESHOLD,
    Drawn,
    Judge,
    Judgement,
    Opinion,
    Suspicion,
)

__all__ = [
    "DEFAULT_THRESHOLD",
    "Cascade",
    "Drawn",
    "EvidenceJudge",
    "Judge",
    "Judgement",
    "NamedJudge",
    "Opinion",
    "Suspicion",
    "absolute_name",
    "load_judge",
]
