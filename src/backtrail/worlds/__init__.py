"""Seeded worlds in which to stress agents, and the simulator under them."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.worlds.agents.protocol import Options
    from backtrail.worlds.api import load, replay, run
    from backtrail.worlds.batches import run_many
    from backtrail.worlds.results import Outcome, Results
    from backtrail.worlds.simulator.changes import added, anything, becomes, has, removed
    from backtrail.worlds.simulator.checking import check_domain
    from backtrail.worlds.simulator.domain import Domain
    from backtrail.worlds.simulator.environment import Environment
    from backtrail.worlds.simulator.tasks import Case, call
    from backtrail.worlds.simulator.tools import ToolError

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
        "simulator.changes": "added anything becomes has removed",
        "simulator.checking": "check_domain",
        "simulator.domain": "Domain",
        "simulator.environment": "Environment",
        "results": "Outcome Results",
        "simulator.tasks": "Case call",
        "simulator.tools": "ToolError",
    },
)
