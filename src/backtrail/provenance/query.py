"""A claim, as terms to be accounted for and terms that only say what it is about."""

from typing import NamedTuple

from backtrail.provenance.claims import is_prose
from backtrail.provenance.terms import is_figure, terms_in
from backtrail.provenance.vocabulary import Vocabulary
from backtrail.trajectory import Span, argument_values

P = dict(digit=0.35, two=0.8, word=0.55, near=0.25, name=0.5, short=1.0, text=0.4, tool=0.5)
_AROUND = 120
_SHORT_ARGUMENT = 40
_MOST_TERMS = 64


class Query(NamedTuple):
    needs: dict[str, float]
    topic: dict[str, float]
    """All of `needs`, and the words around them."""
    values: frozenset[str]
    """The needs that are copied, and so call for a source each. The rest may be reworded."""


def query_of(claim: Span, vocabulary: Vocabulary) -> Query:
    step = claim.step

    def weighed(text: str, share: float = 1) -> dict[str, float]:
        return {term: share * weight(term) for term in sorted(terms_in(text))}

    def weight(term: str) -> float:
        if is_figure(term):
            return {2: P["digit"], 3: P["two"]}.get(len(term), 1.0)
        return P["word"] * vocabulary.weight(term, step.number)

    settings: dict[str, float] = {}
    if not is_prose(step) and claim.start <= len(step.tool) + 1 and claim.end == len(step.text):
        arguments = list(argument_values(step.arguments))
        names = " ".join([step.tool, *(name for name, _ in arguments)])
        around = weighed(names, P["name"])
        needs = weighed(" ".join(text for _, text in arguments))
        short = " ".join(text for _, text in arguments if len(text) < _SHORT_ARGUMENT)
        settings = {t: max(w, P["text"]) for t, w in weighed(short, P["short"]).items()}
        needs |= settings
    else:
        around = weighed(step.text[max(claim.start - _AROUND, 0) : claim.end], P["near"])
        needs = weighed(claim.text)
    if len(needs) > _MOST_TERMS:
        known = [term for term in needs if vocabulary.holders(term, step.number)]
        needs = {term: needs[term] for term in sorted(known, key=lambda t: -needs[t])[:_MOST_TERMS]}
    values = frozenset(term for term in needs if is_figure(term) or term in settings)
    return Query(needs, dict(list(around.items())[:_MOST_TERMS]) | needs, values)
