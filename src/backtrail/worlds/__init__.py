"""Seeded worlds in which to stress agents, and the simulator under them."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.worlds.agents.protocol import Options
    from backtrail.worlds.api import load, replay, run
    from backtrail.worlds.batches import run_many
    from backtrail.worlds.changes import added, anything, becomes, has, removed
    from backtrail.worlds.checking import check_domain
    from backtrail.worlds.domain import Domain
    from backtrail.worlds.environment import Environment
    from backtrail.worlds.results import Outcome, Results
    from backtrail.worlds.tasks import Case, call
    from backtrail.worlds.tools import ToolError

__all__ = [
    "Case",
    "Domain",
    "Environment",
    "Options",
    "Outcome",
    "Results",
    "ToolError",
    "added",
    "anything",
    "becomes",
    "call",
    "check_domain",
    "has",
    "load",
    "removed",
    "replay",
    "run",
    "run_many",
]

__getattr__ = exports(
    __name__,
    {
        "agents.protocol": "Options",
        "api": "load replay run",
        "batches": "run_many",
        "changes": "added anything becomes has removed",
        "checking": "check_domain",
        "domain": "Domain",
        "environment": "Environment",
        "results": "Outcome Results",
        "tasks": "Case call",
        "tools": "ToolError",
    },
)
