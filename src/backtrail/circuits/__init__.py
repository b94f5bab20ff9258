"""The circuit behind an agent's decision, in a model with open weights."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports
from backtrail.models.extra import require_circuits

if TYPE_CHECKING:
    from backtrail.circuits.activations.live import LocalAgent
    from backtrail.circuits.api import capture, dictionary, find, patch, similar, task_from_call
    from backtrail.circuits.circuit import Circuit, load
    from backtrail.circuits.dictionaries.dictionary import Dictionary
    from backtrail.circuits.diffing import diff

__all__ = [
    "Circuit",
    "Dictionary",
    "LocalAgent",
    "capture",
    "dictionary",
    "diff",
    "find",
    "load",
    "patch",
    "similar",
    "task_from_call",
]

_WITHOUT_A_MODEL = {"circuit": "Circuit load", "diffing": "diff"}
_WITH_A_MODEL = {
    "activations.live": "LocalAgent",
    "api": "capture dictionary find patch similar task_from_call",
    "dictionaries.dictionary": "Dictionary",
}
_find = exports(__name__, _WITHOUT_A_MODEL | _WITH_A_MODEL)


def __getattr__(name: str) -> object:
    if any(name in it.split() for it in _WITH_A_MODEL.values()):
        require_circuits()
    return _find(name)
