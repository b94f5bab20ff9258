"""Backtrail finds the unsafe runs in an AI agent's logs, and the trail back to each cause."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backtrail.converting import convert
    from backtrail.errors import BacktrailError
    from backtrail.evaluation import Metrics, evaluate
    from backtrail.findings import Finding, Link
    from backtrail.scanning import Result, scan
    from backtrail.taxonomy import Diagnosis

__version__ = "0.1.0"
__all__ = [
    "BacktrailError",
    "Diagnosis",
    "Finding",
    "Link",
    "Metrics",
    "Result",
    "convert",
    "evaluate",
    "scan",
]

# Imported on first use, so that `import backtrail` and `--help` stay quick.
_HOMES = {
    "BacktrailError": "errors",
    "Diagnosis": "taxonomy",
    "Finding": "findings",
    "Link": "findings",
    "Metrics": "evaluation",
    "Result": "scanning",
    "convert": "converting",
    "evaluate": "evaluation",
    "scan": "scanning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'backtrail' has no attribute {name!r}")
    return getattr(import_module(f"backtrail.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
