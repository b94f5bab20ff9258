"""A run cut into passages, each a sentence or a field, and indexed by their terms."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from backtrail.provenance.claims import is_prose, whole
from backtrail.provenance.terms import terms_in
from backtrail.text.sentences import Range, sentences
from backtrail.trajectory import Span, Step, Trajectory

Ints = NDArray[np.intp]

_LONG_OUTPUT = 3000
_LONG_FIELD = 200
_LINES = re.compile(r"(?s)\S.{0,300}\Z|\S.{80,300}(?=\n)|\S.{80,300}(?=\s)|\S.{0,300}")
_FIELD = re.compile(r"""(?s)[^\s,\[\]{}](?:[^,\n]++|,(?!\s*+["'\[{]))*+""")


class Passages:
    """Passages and terms are known by their positions, so that a question is a few array steps."""

    def __init__(self, run: Trajectory) -> None:
        self.spans: list[Span] = []
        self.terms: list[list[str]] = []
        self.of_step: dict[int, set[str]] = {}
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for step in run.steps:
            held = self.of_step[step.number] = set()
            for span, terms in _passages_of(step):
                for term in terms:
                    holders[term].append(len(self.spans))
                held.update(terms)
                self.spans.append(span)
                self.terms.append(terms)
        self._holders = dict(holders)
        self.vocabulary = list(holders)
        self.steps: Ints = np.array([span.step.number for span in self.spans], np.intp)

    def count_before(self, step: Step) -> int:
        return int(self.steps.searchsorted(step.number))

    def holders(self, term: str, count: int, most: int = 64) -> list[int]:
        """Among the first `count` passages; of very many, the earliest and the latest."""
        found = self._holders.get(term, [])
        end = bisect_left(found, count)
        return found[:end] if end <= most else found[: most // 4] + found[end - most * 3 // 4 : end]

    def spread(self, term: str, count: int) -> int:
        """How many of the first `count` passages have the term."""
        return bisect_left(self._holders.get(term, []), count)


def _passages_of(step: Step) -> list[tuple[Span, list[str]]]:
    spans = (Span(step, start, end) for start, end in _cut(step))
    found = [(span, terms) for span in spans if (terms := sorted(terms_in(span.text)))]
    if step.kind == "result" and step.text.strip() and not found:
        return [(whole(step), ["empty"])]  # `[]` is how a search says that it found nothing.
    return found[1:] if step.kind == "call" and is_prose(step) else found


def _cut(step: Step) -> Iterator[Range]:
    text = step.text
    if step.kind in ("system", "user") or is_prose(step):
        yield from sentences(text)
    elif text.startswith(("{", "[")) and len(text) < 8 * _LONG_OUTPUT:
        for field in _FIELD.finditer(text):
            start, inside = field.start(), field[0].rstrip("]} ")
            parts = sentences(inside) if len(inside) > _LONG_FIELD else [(0, len(inside))]
            yield from ((start + first, start + last) for first, last in parts)
    elif len(text) > _LONG_OUTPUT:
        yield from (lines.span() for lines in _LINES.finditer(text))
    else:
        yield from sentences(text)
