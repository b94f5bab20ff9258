"""The earlier passages that have a claim's terms."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from backtrail.provenance.query import P, Query
from backtrail.provenance.vocabulary import Vocabulary
from backtrail.trajectory import Step

P |= dict(reach=150, elsewhere=0.5)
_BEST_STEPS = 10
_HOLDERS = 40
_ANCHORS = 6
_PLACES = 24


class Hit(NamedTuple):
    start: int
    end: int
    term: str
    """The claim's."""
    likeness: float


@dataclass(eq=False)
class Passage:
    step: Step
    hits: dict[str, Hit]
    """The best for each term that it has."""
    fit: float
    """How much of the claim's topic it has, and the rest of its step."""


def passages_for(query: Query, before: int, vocabulary: Vocabulary) -> list[Passage]:
    alike = vocabulary.alike(query.topic)
    shared: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for term, others in alike.items():
        for other, likeness in others.items():
            holders = vocabulary.holders(other, before)
            for number in holders[:-_HOLDERS][: _HOLDERS // 4] + holders[-_HOLDERS:]:
                if likeness > shared[number].get(term, 0):
                    shared[number][term] = likeness
    overlap = {n: sum(query.topic[t] * x for t, x in terms.items()) for n, terms in shared.items()}
    ranked = sorted(overlap, key=lambda number: (-overlap[number], -number))
    chosen = set(ranked[:_BEST_STEPS])
    # A short message from the user can never overlap as much as a long result.
    chosen.update([n for n in ranked if vocabulary.steps[n].kind in ("user", "system")][:4])
    for term in query.values:
        holders = vocabulary.holders(term, before)
        chosen.update(holders[:2], holders[-2:])
    return [
        passage
        for number in sorted(chosen & shared.keys())
        for passage in _passages_in(
            vocabulary.steps[number], shared[number], overlap[number], query, alike, vocabulary
        )
    ]


def _passages_in(
    step: Step,
    terms: dict[str, float],
    overlap: float,
    query: Query,
    alike: dict[str, dict[str, float]],
    vocabulary: Vocabulary,
) -> list[Passage]:
    places = vocabulary.places(step)
    by_term = {
        term: [
            Hit(start, end, term, likeness)
            for other, likeness in alike[term].items()
            for _, start, end in places.get(other, [])[:_PLACES]
        ]
        for term in terms
    }
    hits = sorted(hit for found in by_term.values() for hit in found)
    needed = sorted(terms.keys() & query.needs, key=lambda t: (-query.needs[t] * terms[t], t))
    total, passages = sum(query.topic.values()), []
    covered: set[str] = set()
    for rank, term in enumerate(needed):
        if term in covered or (rank >= _ANCHORS and term not in query.values):
            continue
        best = max((_around(anchor, hits, query) for anchor in by_term[term]), key=lambda x: x[0])
        covered.update(name for name, hit in best[1].items() if hit.likeness == terms[name])
        fit = (best[0] + P["elsewhere"] * overlap) / total / (1 + P["elsewhere"])
        passages.append(Passage(step, best[1], fit))
    return passages


def _around(anchor: Hit, hits: list[Hit], query: Query) -> tuple[float, dict[str, Hit]]:
    """The terms near a hit, and their weight, of which the farther count for less."""
    reach, start = P["reach"], anchor.start
    near: dict[str, Hit] = {}
    worth: dict[str, float] = {}
    for hit in hits[bisect_left(hits, (start - reach,)) : bisect_left(hits, (start + reach,))]:
        value = hit.likeness * (1 - abs(hit.start - start) / reach / 2)
        if value > worth.get(hit.term, 0):
            near[hit.term], worth[hit.term] = hit, value
    return sum(query.topic[term] * value for term, value in worth.items()), near
