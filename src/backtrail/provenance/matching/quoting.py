"""Which passages of a parent a claim used."""

from typing import NamedTuple

import numpy as np

from backtrail.provenance.flow import in_sentence
from backtrail.provenance.matching.features import Evidence
from backtrail.provenance.terms import mentions_in
from backtrail.trajectory import Span

_MOST_QUOTES = 4
_WORTH_A_QUOTE = 0.35
_LONG_PASSAGE = 200


class Quoted(NamedTuple):
    spans: list[Span]
    supplied: float
    """The weight of the claim's terms that they have, and no likelier parent has."""


def quotes(evidence: Evidence, parents: list[int]) -> dict[int, Quoted]:
    """For each parent's column, likeliest first. A term that one supplies, the next does not."""
    it = evidence.comparison
    left, ends = it.query.needs, [*it.starts[1:], len(it.passages)]
    found: dict[int, Quoted] = {}
    for column in parents:
        own = slice(it.starts[column], ends[column])
        likeness = it.likeness[:, own] ** 2
        apt = it.fit[own] + it.cosines[:, own].max(axis=0) + it.operand[own] * 2
        apt = apt - it.contradicts[own] * (1 - it.operand[own]) / 2
        gains, spans, before = left @ likeness, [], float(left.sum())
        best = int((gains + apt).argmax())
        for _ in range(_MOST_QUOTES):
            used = left * likeness[:, best]
            span = _narrowed(it.passages[own][best], it.query.terms[int(used.argmax())])
            spans.append(span)
            left = left - used
            # Words turn up by chance, so only a value calls for a further quote.
            gains = np.where(it.query.values > 0, left, 0) @ (likeness == 1)
            best = int((gains + apt / 4 * (gains > 0)).argmax())
            if gains[best] < _WORTH_A_QUOTE:
                break
        found[column] = Quoted(spans, before - float(left.sum()))
    return found


def _narrowed(passage: Span, term: str) -> Span:
    """Long output is compared a few lines at a time, but quoted by the sentence."""
    if passage.step.kind != "result" or passage.end - passage.start < _LONG_PASSAGE:
        return passage
    places = (m for m in mentions_in(passage.text, passage.start) if m.term == term)
    place = next(places, None)
    return in_sentence(Span(passage.step, place.start, place.end)) if place else passage
