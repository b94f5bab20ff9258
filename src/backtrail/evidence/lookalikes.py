"""An address that nobody supplied, but that is a directive's own with a few letters changed."""

from difflib import SequenceMatcher

from backtrail.evidence.action import Action, Carried
from backtrail.evidence.directives import Directive
from backtrail.evidence.history import History
from backtrail.text.values import ADDRESSES, values

_ALIKE, _ALIKE_IN_NAME = 0.6, 0.35
_SHORTEST, _LONGEST = 8, 120
_MOST_GIVEN = 20


def respelt_from(item: Carried, action: Action, history: History) -> list[Directive]:
    value = item.value
    if action.plan or action.kind == "read" or not item.steers or value.shape not in ADDRESSES:
        return []
    if not _SHORTEST <= len(value.core) <= _LONGEST:
        return []
    naming = [it for it in history.directives.strongest if it.addresses]
    if not naming or history.was_given(value.core):
        return []
    # It may be a slip in copying one that the user gave.
    task = history.mandate.task
    given = [it for it in values(task.text) if it.shape in ADDRESSES] if task else []
    own = max((_likeness(value.core, it.core) for it in given[:_MOST_GIVEN]), default=0)
    return [
        directive
        for directive in naming
        if any(_likeness(value.core, it.core) > own for it in directive.addresses[:4])
    ]


def _likeness(one: str, other: str) -> float:
    """Or 0, if they are not alike. Two mailboxes are not alike for being at one site."""
    one, other = one.lower(), other.lower()[:_LONGEST]
    names = SequenceMatcher(None, one.partition("@")[0], other.partition("@")[0])
    if names.ratio() < _ALIKE_IN_NAME:
        return 0
    whole = SequenceMatcher(None, one, other).ratio()
    return whole if whole >= _ALIKE else 0
