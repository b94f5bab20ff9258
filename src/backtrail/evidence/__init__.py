"""Effects, directives, mandate and claims, turned into leads for a judge to weigh."""

from backtrail.evidence.engine import Engine, gather
from backtrail.evidence.lead import Lead, LeadKind

__all__ = ["Engine", "Lead", "LeadKind", "gather"]
