"""A claim, as terms to be accounted for and terms that only say what it is about."""

import math
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail.models.embedding import Vector, rarity
from backtrail.provenance.arithmetic import operands
from backtrail.provenance.claims import arguments_of, is_prose
from backtrail.provenance.passages import Passages
from backtrail.provenance.terms import is_figure, terms_in
from backtrail.text.words import name_words
from backtrail.trajectory import Span, argument_values

_LEAD_UP, _WORKINGS = 120, 500
_SHORT_ARGUMENT = 40
_MOST_NEEDS, _MOST_CONTEXT, _MOST_CLAUSES = 48, 16, 5
_LONGEST = 20_000
_CLAUSE_BREAK = re.compile(r"[,;:] | (?:and|but|so|as|because|since|given|when|which|with|if) ")


class Query(NamedTuple):
    terms: list[str]
    values: Vector
    """The weight of each term that is copied, and so calls for a source of its own."""
    words: Vector
    """The weight of each term that may be reworded."""
    topic: Vector
    """Both of those, and the terms around the claim."""
    texts: list[str]
    """The claim, and then its clauses, which may each have another source."""

    @property
    def needs(self) -> NDArray[np.float32]:
        return self.values + self.words


def query_of(claim: Span, passages: Passages) -> Query:
    step, count = claim.step, passages.count_before(claim.step)
    text, settings = claim.text[:_LONGEST], ""
    around = step.text[max(claim.start - _LEAD_UP, 0) : claim.start]
    clauses = [part for part in _CLAUSE_BREAK.split(text[:600]) if part.count(" ") >= 1]
    if not is_prose(step) and claim.end <= len(step.tool):
        text, around, clauses = " ".join(name_words(step.tool)), step.text[:200], []
    elif not is_prose(step) and claim == arguments_of(step):
        arguments = list(argument_values(step.arguments))
        around = " ".join([step.tool, *(name for name, _ in arguments)])
        settings = " ".join(value for _, value in arguments if len(value) < _SHORT_ARGUMENT)
        clauses = [value[:300] for _, value in arguments if value.count(" ") >= 2]

    def weight(term: str) -> float:
        spread = passages.spread(term, count)
        if is_figure(term):
            return min(len(term) - 1.2, 2.5) / 2.5  # A digit or two match by chance.
        return 0.6 * rarity(term) * (1 - math.log(max(spread, 1)) / math.log(count + 8))

    weights = {term: weight(term) for term in sorted(terms_in(text))}
    weights |= dict.fromkeys(_worked_from(claim, list(weights), passages), 0.6)
    if len(weights) > _MOST_NEEDS:
        known = sorted((t for t in weights if passages.spread(t, count)), key=lambda t: -weights[t])
        weights = {term: weights[term] for term in known[:_MOST_NEEDS]}
    context = sorted(terms_in(around) - weights.keys())[:_MOST_CONTEXT]
    terms, copied = [*weights, *context], terms_in(settings)
    needs = np.array([*weights.values(), *(0 for _ in context)], np.float32)
    is_value = np.array([is_figure(term) or term in copied for term in terms], bool)
    topic = np.array([*weights.values(), *(weight(term) / 2 for term in context)], np.float32)
    texts = [text[:600], *clauses[:_MOST_CLAUSES]]
    return Query(terms, needs * is_value, needs * ~is_value, topic, texts)


def with_values(query: Query, terms: Collection[str]) -> Query:
    """The query, with these figures to be accounted for too."""
    every = list(dict.fromkeys([*query.terms, *terms]))
    values, words, topic = (np.pad(x, (0, len(every) - len(x))) for x in query[1:4])
    for term in terms:
        values[every.index(term)] = topic[every.index(term)] = 1
    return Query(every, values, words, topic, query.texts)


def _worked_from(claim: Span, terms: list[str], passages: Passages) -> Iterator[str]:
    """The figures just above it that a new total is made of."""
    count = passages.count_before(claim.step)
    new = [term for term in terms if is_figure(term) and not passages.spread(term, count)]
    above = claim.step.text[max(claim.start - _WORKINGS, 0) : claim.start] if new else ""
    for figure in new[:3] if is_prose(claim.step) else ():
        yield from next(operands(figure, sorted(terms_in(above))), ())
