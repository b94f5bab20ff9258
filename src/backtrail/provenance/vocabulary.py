"""Which steps of a run have each term, or a word that means much the same."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from backtrail.models.embedding import rarity, word_vectors
from backtrail.provenance.terms import Mention, is_figure, mentions_in, terms_in
from backtrail.text.words import stem
from backtrail.trajectory import Step, Trajectory

ALIKE, SAME = 0.4, 0.85
_MOST_ALIKE = 8


class Vocabulary:
    def __init__(self, run: Trajectory) -> None:
        self.steps = {step.number: step for step in run.steps}
        self.terms = {step.number: terms_in(step.text) for step in run.steps}
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for number, terms in self.terms.items():
            for term in terms:
                self._holders[term].append(number)
        self._words = sorted(term for term in self._holders if not is_figure(term))
        self._vectors = word_vectors(self._words)
        self._by_root: defaultdict[str, list[str]] = defaultdict(list)
        for word in self._words:
            self._by_root[stem(word)].append(word)
        self._alike: dict[str, dict[str, float]] = {}
        self._places: dict[int, dict[str, list[Mention]]] = {}

    def holders(self, term: str, before: int) -> list[int]:
        numbers = self._holders.get(term, [])
        return numbers[: bisect_left(numbers, before)]

    def places(self, step: Step) -> dict[str, list[Mention]]:
        """Where each term of a step is."""
        if step.number not in self._places:
            places = self._places[step.number] = {}
            for mention in mentions_in(step.text):
                places.setdefault(mention.term, []).append(mention)
        return self._places[step.number]

    def weight(self, word: str, before: int) -> float:
        """From 0 to 1: how much it says that two steps share this word."""
        spread = bisect_left(self._holders.get(word, []), before)
        return rarity(word) * (1 - math.log(max(spread, 1)) / math.log(before + 8))

    def alike(self, terms: Iterable[str]) -> dict[str, dict[str, float]]:
        """For each term, the run's terms that can stand for it, with how well from 0 to 1."""
        found = {term: {term: 1.0} for term in terms}
        words = [term for term in found if not is_figure(term)] if self._words else []
        if new := [word for word in words if word not in self._alike]:
            likeness = (word_vectors(new) @ self._vectors.T - ALIKE) / (SAME - ALIKE)
            for word, row in zip(new, likeness, strict=True):
                near = np.flatnonzero(row > 0)
                near = near[np.argsort(-row[near], kind="stable")[:_MOST_ALIKE]]
                alike = {self._words[at]: min(float(row[at]), 0.9) for at in near}
                self._alike[word] = alike | dict.fromkeys(self._by_root.get(stem(word), ()), 1.0)
        return found | {word: self._alike[word] for word in words}
