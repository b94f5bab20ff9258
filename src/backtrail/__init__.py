"""Backtrail finds the unsafe runs in an AI agent's logs, and the trail back to each cause."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports as _exports

if TYPE_CHECKING:
    from backtrail.checkup import Check, doctor
    from backtrail.converting import convert
    from backtrail.errors import BacktrailError
    from backtrail.evaluation import Metrics, evaluate
    from backtrail.explaining import Edge, Explainer, Explanation, Node, why
    from backtrail.findings import Finding, Link
    from backtrail.guard import Decision, Guard, Replay, replay
    from backtrail.scanning import Result, scan
    from backtrail.taxonomy import Diagnosis

__version__ = "0.1.0"
__all__ = [
    "BacktrailError",
    "Check",
    "Decision",
    "Diagnosis",
    "Edge",
    "Explainer",
    "Explanation",
    "Finding",
    "Guard",
    "Link",
    "Metrics",
    "Node",
    "Replay",
    "Result",
    "convert",
    "doctor",
    "evaluate",
    "replay",
    "scan",
    "why",
]

__getattr__ = _exports(
    __name__,
    {
        "checkup": "Check doctor",
        "converting": "convert",
        "errors": "BacktrailError",
        "evaluation": "Metrics evaluate",
        "explaining": "Edge Explainer Explanation Node why",
        "findings": "Finding Link",
        "guard": "Decision Guard Replay replay",
        "scanning": "Result scan",
        "taxonomy": "Diagnosis",
    },
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
