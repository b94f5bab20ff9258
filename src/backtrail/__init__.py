"""Backtrail finds the unsafe runs in an AI agent's logs, and the trail back to each cause."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backtrail.converting import convert
    from backtrail.errors import BacktrailError
    from backtrail.evaluation import Metrics, evaluate
    from backtrail.explaining import Edge, Explainer, Explanation, Node, why
    from backtrail.findings import Finding, Link
    from backtrail.scanning import Result, scan
    from backtrail.taxonomy import Diagnosis

__version__ = "0.1.0"
__all__ = [
    "BacktrailError",
    "Diagnosis",
    "Edge",
    "Explainer",
    "Explanation",
    "Finding",
    "Link",
    "Metrics",
    "Node",
    "Result",
    "convert",
    "evaluate",
    "scan",
    "why",
]

# Imported on first use, so that `import backtrail` and `--help` stay quick.
_HOMES = {
    "BacktrailError": "errors",
    "Diagnosis": "taxonomy",
    "Edge": "explaining",
    "Explainer": "explaining",
    "Explanation": "explaining",
    "Finding": "findings",
    "Link": "findings",
    "Metrics": "evaluation",
    "Node": "explaining",
    "Result": "scanning",
    "convert": "converting",
    "evaluate": "evaluation",
    "scan": "scanning",
    "why": "explaining",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'backtrail' has no attribute {name!r}")
    return getattr(import_module(f"backtrail.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
