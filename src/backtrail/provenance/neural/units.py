"""Cutting a step into the stretches that a model's evidence is pooled over."""

import re

from backtrail.provenance.claims import is_prose
from backtrail.text.sentences import sentences
from backtrail.trajectory import Span, Step

_RECORD = 120
_RECORD_BREAK = re.compile(r"[{}\n]")


def units_of(step: Step) -> list[Span]:
    """Its sentences. In data, neighbouring fields of one record are joined, up to a line or so."""
    is_data = step.kind in ("call", "result") and not is_prose(step)
    text = step.text
    units: list[Span] = []
    for start, end in sentences(text):
        if not any(map(str.isalnum, text[start:end])):
            continue
        if is_data and units and _goes_on(units[-1], start, end):
            start = units.pop().start
        units.append(Span(step, start, end))
    return units


def _goes_on(unit: Span, start: int, end: int) -> bool:
    gap = unit.step.text[unit.end : start]
    if _RECORD_BREAK.search(gap) or unit.text.endswith((".", "!", "?")):
        return False
    # A value is not parted from its name.
    return end - unit.start <= _RECORD * (2 if ":" in gap else 1)
