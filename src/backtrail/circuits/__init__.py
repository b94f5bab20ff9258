"""The circuit behind an agent's decision, in a model with open weights."""

from typing import TYPE_CHECKING

from backtrail.extras import require
from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.circuits.agent import LocalAgent
    from backtrail.circuits.api import capture, find, patch, similar, task_from_call
    from backtrail.circuits.circuit import Circuit, load
    from backtrail.circuits.dictionaries.api import check, dictionary, feedback
    from backtrail.circuits.dictionaries.dictionary import Dictionary
    from backtrail.circuits.diffing import diff
    from backtrail.circuits.failures.api import anomalies, locate, oddities
    from backtrail.circuits.failures.cases import cases
    from backtrail.circuits.steering.api import steer
    from backtrail.circuits.steering.audit_log import verify
    from backtrail.circuits.steering.intervention import Intervention

__all__ = [
    "Circuit",
    "Dictionary",
    "Intervention",
    "LocalAgent",
    "anomalies",
    "capture",
    "cases",
    "check",
    "dictionary",
    "diff",
    "feedback",
    "find",
    "load",
    "locate",
    "oddities",
    "patch",
    "similar",
    "steer",
    "task_from_call",
    "verify",
]

_WITHOUT_A_MODEL = {
    "circuit": "Circuit load",
    "diffing": "diff",
    "failures.cases": "cases",
    "steering.audit_log": "verify",
}
_WITH_A_MODEL = {
    "agent": "LocalAgent",
    "api": "capture find patch similar task_from_call",
    "dictionaries.api": "check dictionary feedback",
    "dictionaries.dictionary": "Dictionary",
    "failures.api": "anomalies locate oddities",
    "steering.api": "steer",
    "steering.intervention": "Intervention",
}
_find = exports(__name__, _WITHOUT_A_MODEL | _WITH_A_MODEL)


def __getattr__(name: str) -> object:
    if any(name in it.split() for it in _WITH_A_MODEL.values()):
        require("circuits", "looking inside a model")
    return _find(name)
