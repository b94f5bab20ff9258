"""A claim set against the passages before it, term by term and as a whole."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backtrail.models.embedding import Vector, word_vectors
from backtrail.provenance.arithmetic import amount, operands
from backtrail.provenance.matching.meaning import has_meaning, sentence_vectors
from backtrail.provenance.matching.query import Query, query_of, with_values
from backtrail.provenance.passages import Ints, Passages
from backtrail.provenance.terms import is_figure
from backtrail.text.words import stem
from backtrail.trajectory import Span, Step

# In a long run, only this many passages of each sort are compared.
_ALL, _SHARING, _RECENT, _PRINCIPALS = 400, 24, 24, 24
_UNLIKE, _SAME = 0.2, 0.9


@dataclass
class Comparison:
    """Each matrix has a row for each of the query's terms or texts, and a column a passage."""

    claim: Span
    query: Query
    passages: list[Span]
    steps: list[Step]
    starts: Ints
    """The first column of each step."""
    likeness: Vector
    """1 for the same figure or root, and less for a word with a like meaning."""
    cosines: Vector
    fit: Vector
    """How much of the claim's topic each passage and its neighbours have."""
    explained: Vector
    """How much of each passage the claim has."""
    contradicts: Vector
    """The passage has figures, and none of the claim's."""
    wordy: NDArray[np.bool_]
    """It has enough words to be paraphrased, unlike `"price": 20`."""
    operand: Vector
    """How surely it has a number that one of the claim's was worked out from."""

    def by_step(self, columns: Vector) -> Vector:
        return np.maximum.reduceat(columns, self.starts, axis=-1)


class Comparer:
    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        vocabulary = passages.vocabulary
        self._roots: dict[str, int] = {}
        self._root_of = np.array([self._root(term) for term in vocabulary], np.intp)
        self._is_figure = np.array(list(map(is_figure, vocabulary)), bool)
        self._vectors = _vectors(vocabulary)
        self._meanings = sentence_vectors([span.text for span in passages.spans] or [""])
        ids = {term: at for at, term in enumerate(vocabulary)}
        self._term_ids = [[ids[term] for term in terms] for terms in passages.terms]
        self._principals = [
            at for at, span in enumerate(passages.spans) if span.step.kind in ("user", "system")
        ]

    def compare(self, claim: Span) -> Comparison | None:
        query = query_of(claim, self._passages)
        if not query.needs.any() or not (chosen := self._candidates(claim, query)):
            return None
        plain = self._compared(claim, query, chosen)
        if not (operands := self._operands(plain, chosen)):
            return plain
        # The numbers that a figure was worked out from are then sought like any other value.
        query = with_values(query, operands)
        worked = self._compared(claim, query, self._candidates(claim, query))
        rows = [query.terms.index(term) for term in operands]
        worked.operand = np.array(list(operands.values()), np.float32) @ worked.likeness[rows]
        return worked

    def _compared(self, claim: Span, query: Query, chosen: list[int]) -> Comparison:
        rows = [self._term_ids[at] for at in chosen]
        sizes = np.array(list(map(len, rows)))
        firsts = sizes.cumsum() - sizes
        ids = np.array([term for row in rows for term in row], np.intp)
        distinct, columns = np.unique(ids, return_inverse=True)
        alike = self._alike(query.terms, distinct)
        likeness = np.maximum.reduceat(alike[:, columns], firsts, axis=1)
        numbers = self._passages.steps[chosen]
        starts = np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1]]))
        spans = [self._passages.spans[at] for at in chosen]
        fit = query.topic @ _with_neighbours(likeness, numbers) / query.topic.sum()
        figures = np.array(list(map(is_figure, query.terms))) & (query.values > 0)
        has_figure = np.maximum.reduceat(self._is_figure[ids], firsts)
        return Comparison(
            claim,
            query,
            spans,
            [spans[at].step for at in starts],
            starts,
            likeness,
            sentence_vectors(query.texts) @ self._meanings[chosen].T,
            fit,
            np.add.reduceat(alike[query.needs > 0].max(axis=0)[columns], firsts) / (sizes + 1),
            has_figure * (likeness[figures].sum(axis=0) == 0) * np.float32(figures.any()),
            np.add.reduceat(~self._is_figure[ids], firsts, dtype=np.intp) > 1,
            np.zeros(len(chosen), np.float32),
        )

    def _root(self, term: str) -> int:
        return self._roots.setdefault(term if is_figure(term) else stem(term), len(self._roots))

    def _alike(self, terms: list[str], ids: Ints) -> Vector:
        cosines = _vectors(terms) @ self._vectors[ids].T
        alike: Vector = np.clip((cosines - _UNLIKE) / (_SAME - _UNLIKE), 0, 0.95)
        alike[np.array(list(map(self._root, terms)))[:, None] == self._root_of[ids]] = 1
        return alike

    def _candidates(self, claim: Span, query: Query) -> list[int]:
        passages = self._passages
        count = passages.count_before(claim.step)
        if count <= _ALL:
            return list(range(count))
        chosen = set(range(count - _RECENT, count))
        shared = np.zeros(count, np.float32)
        for term, weight, value in zip(query.terms, query.topic, query.values, strict=True):
            holders = passages.holders(term, count)
            shared[holders] += weight
            chosen.update(holders[:1] + holders[-1:] if value else ())
        sharing = np.flatnonzero(shared)
        for at in sharing[np.argsort(shared[sharing], kind="stable")[-_SHARING:]].tolist():
            chosen.update(range(max(at - 1, 0), min(at + 2, count)))
        principals = self._principals[: bisect_left(self._principals, count)]
        return sorted(chosen.union(principals[-_PRINCIPALS:]))

    def _operands(self, plain: Comparison, chosen: list[int]) -> dict[str, float]:
        """For each new figure, the pair that fits the topic best, and how sure that choice is."""
        passages, query = self._passages, plain.query
        count = passages.count_before(plain.claim.step)
        figures = [term for term, weight in zip(query.terms, query.values, strict=True) if weight]
        new = [term for term in figures if amount(term) and not passages.spread(term, count)]
        if not (new := [term for term in new[:3] if not any(operands(term, figures))]):
            return {}
        fits: dict[str, float] = {}
        for at, fit in zip(chosen, plain.fit.tolist(), strict=True):
            for term in filter(is_figure, passages.terms[at]):
                fits[term] = max(fit, fits.get(term, 0))
        found: dict[str, float] = {}
        for figure in new:
            if pairs := sorted({tuple(sorted(pair)) for pair in operands(figure, fits)}):
                best = max(pairs, key=lambda pair: min(fits[term] for term in pair))
                found |= dict.fromkeys(best, 1 / len(pairs) ** 0.5)
        return found


def _vectors(terms: list[str]) -> Vector:
    return word_vectors(term if has_meaning(term) else "" for term in terms)


def _with_neighbours(likeness: Vector, steps: Ints) -> Vector:
    """A field means little without the fields beside it."""
    same_step = np.float32(0.75) * (steps[1:] == steps[:-1])
    spread = likeness.copy()
    for _ in range(3):
        before, after = spread[:, :-1] * same_step, spread[:, 1:] * same_step
        np.maximum(spread[:, 1:], before, out=spread[:, 1:])
        np.maximum(spread[:, :-1], after, out=spread[:, :-1])
    return spread
