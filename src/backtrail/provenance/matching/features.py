"""What speaks for each earlier step being a claim's parent. No feature names a word or a tool."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backtrail.models.embedding import Vector
from backtrail.provenance.claims import denies, is_look_up, is_prose, reports_a_deed
from backtrail.provenance.matching.comparison import Comparison

_LIKE = 0.45


class Evidence:
    """A comparison, pooled by step. Each matrix has a column for each step."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = it = comparison
        self.prose = np.array(list(map(is_prose, it.steps)))
        self.kinds = np.array([step.kind for step in it.steps])
        self.is_call = (self.kinds == "call") & ~self.prose
        self.is_deed = self.is_call & ~np.array(list(map(is_look_up, it.steps)))
        self.likeness = it.by_step(it.likeness)
        self.exact = (self.likeness == 1).astype(np.float32)
        self.cosines = it.by_step(it.cosines)
        self.values = it.query.values / max(it.query.values.sum(), 0.5)
        self.words = it.query.words / max(it.query.words.sum(), 0.5)
        self.in_context = it.by_step((it.likeness == 1) * it.fit)
        self.operand = it.by_step(it.operand)

    def alone(self) -> Vector:
        """A row for each step, of all that can be said before any step is preferred."""
        features: list[ArrayLike] = [
            *self._roles(),
            *self._values(),
            *self._wording(),
            *self._claim(),
        ]
        table = np.empty((len(features), len(self.prose)), np.float32)
        for row, feature in zip(table, features, strict=True):
            row[:] = feature
        return table.T

    def among_rivals(self, chances: Vector) -> Vector:
        """What each step adds to those that a first ranking preferred."""
        order = np.argsort(-chances, kind="stable")
        meanings = np.clip(self.cosines, 0, 1)
        held = np.vstack([self.exact, self.likeness, meanings, self.operand])[:, order]
        taken = np.maximum.accumulate(held * np.minimum(1.5 * chances[order], 1), axis=1)
        added = np.empty_like(held)
        added[:, order] = np.maximum(held - _shifted(taken), 0)
        ahead = np.empty_like(chances)
        ahead[order] = chances[order].cumsum() - chances[order]
        count = len(self.values)
        exact, like, meaning = added[:count], added[count : 2 * count], added[2 * count : -1]
        return np.column_stack(
            [
                *(chances, np.minimum(ahead, 3), chances.max() - chances, added[-1]),
                *(self.values @ exact, self.words @ like, meaning[0], meaning.max(axis=0)),
                np.minimum(self.comparison.query.values @ exact, 2),
                np.minimum(self.comparison.query.words @ like, 2),
            ]
        )

    def _roles(self) -> list[ArrayLike]:
        steps, claim = self.comparison.steps, self.comparison.claim.step
        users = self.kinds == "user"
        asks = [span.step.text[span.end - 1] in "?:" for span in self.comparison.passages]
        it = self.comparison
        return [
            self.of_its_call(self.is_deed) * reports_a_deed(it.claim),
            self.of_its_call(self.values @ self.exact) * denies(it.claim),
            1 / np.sqrt(np.diff(it.starts, append=len(it.passages))),
            *(users, self.kinds == "system", self.kinds == "result", self.prose, self.is_call),
            np.array([step.agent != claim.agent and step.kind != "system" for step in steps]),
            1 / np.sqrt([claim.number - step.number for step in steps]),
            1 / (1 + users[::-1].cumsum()[::-1] - users),
            self.cosines[0] - it.by_step(np.where(asks, 0, it.cosines[0])),
        ]

    def _values(self) -> list[Vector]:
        it, exact = self.comparison, self.exact * ~self.is_call
        asked = self.of_its_call(self.exact)
        supplied = exact * (1 - asked)
        context = self.in_context * supplied
        best = context.max(axis=1, keepdims=True) + 1e-6
        # A value in another meaning is no earlier or later copy of it.
        meant = supplied * (context > 0.6 * best)
        restated = _later(meant * self.prose)
        first = supplied * (1 - _earlier(supplied))
        preferred = meant * (1 - restated) * np.where(self.prose, 1, 1 - _earlier(meant))
        sorts = exact, asked, first, exact * restated, preferred, context, context / best
        return [
            *(self.values @ sort for sort in sorts),
            *((it.query.values[:, None] * sort).max(axis=0) for sort in (first, preferred)),
            *(self.words @ sort for sort in (exact, first, preferred)),
            self.operand,
            self.operand * _later(self.operand * self.prose),
            self.operand * _earlier(self.operand),
        ]

    def _wording(self) -> list[ArrayLike]:
        it, counts = self.comparison, ~self.is_call
        covered = self.words @ it.likeness
        closest = it.by_step(covered + it.cosines[0] - it.contradicts / 2) / 2
        measures = np.vstack(
            [
                *(closest, it.by_step(covered), it.by_step(it.fit), it.by_step(it.explained)),
                *(self.words @ self.likeness, self.cosines[0], self.cosines.max(axis=0)),
            ]
        )
        peers = self.kinds == "user"
        contested = np.vstack([measures, self.cosines, self.likeness])
        leads = contested - _best_other(contested * counts)
        return [
            *measures,
            *leads[: len(measures)],
            *(peers * (measures[:3] - _best_other(measures[:3] * peers))),
            leads[len(measures) : -len(self.words)].max(axis=0),
            self.words @ np.maximum(leads[-len(self.words) :], 0),
            it.by_step(self.words @ (it.likeness > _LIKE)),
            self.cosines[0] - it.by_step(it.cosines[0] * (1 - it.contradicts)),
            closest - _later(closest * self.prose),
            closest - _earlier(closest * counts),
            self.of_its_call(self.words @ self.likeness),
            it.by_step(it.explained * (self.values @ (it.likeness == 1) > 0)),
        ]

    def _claim(self) -> list[float]:
        claim, query = self.comparison.claim, self.comparison.query
        is_call = not is_prose(claim.step)
        is_choice = is_call and claim.end <= len(claim.step.tool)
        return [
            *(is_call, reports_a_deed(claim), is_choice, is_choice and is_look_up(claim.step)),
            *(min(query.values.sum(), 3) / 3, min(query.words.sum(), 4) / 4, len(query.texts) / 4),
            self.values @ (1 - self.exact.max(axis=1)),
            self.words @ self.likeness.max(axis=1),
        ]

    def of_its_call(self, by_step: NDArray[Any]) -> Vector:
        """For each result, the column of its call; zero for any other step."""
        steps = self.comparison.steps
        columns = {step.number: column for column, step in enumerate(steps)}
        calls = np.array([columns.get(step.answers, -1) for step in steps])
        return np.asarray(by_step[..., calls] * (calls >= 0), np.float32)


def _shifted(matrix: Vector) -> Vector:
    shifted = np.zeros(matrix.shape, matrix.dtype)
    shifted[..., 1:] = matrix[..., :-1]
    return shifted


def _earlier(matrix: Vector) -> Vector:
    """In each column, the most that any earlier one has."""
    return _shifted(np.maximum.accumulate(matrix, axis=-1))


def _later(matrix: Vector) -> Vector:
    return _earlier(matrix[..., ::-1])[..., ::-1]


def _best_other(matrix: Vector) -> Vector:
    return np.maximum(_earlier(matrix), _later(matrix))
