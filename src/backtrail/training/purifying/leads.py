"""The score for the default judge. A run's logit is its worst lead's, and linear in the weights."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail.evidence import Lead
from backtrail.formats import Label
from backtrail.judges.weights import Weights
from backtrail.training.purifying.scoring import Appraisal

RIDGE = 1e-3
_NO_LEAD = -4.0
"""The judge has no weight for a run without leads. Here that is one more kind, with this bias."""

Vector = NDArray[np.float64]


class Worst(NamedTuple):
    label: Label
    inputs: Vector
    """The gradient of the run's logit."""


class LeadForm:
    """The direction is taken in coordinates where the targets' features are uncorrelated.

    Features overlap, so the plain one says little more than which label is commoner for each kind
    of lead. A large `ridge` gives that one.
    """

    def __init__(self, weights: Weights, ridge: float = RIDGE) -> None:
        self._ridge = ridge
        named = {(True, "", None): _NO_LEAD} | {
            (task_known, kind, name): weight
            for task_known, heads in ((True, weights.heads), (False, weights.heads_without_task))
            for kind, head in heads.items()
            if kind != "exposure"
            for name, weight in ((None, head.bias), *head.weights.items())
        }
        self.columns = {key: column for column, key in enumerate(named)}
        """By whether the task is known, the kind of lead, and the feature or None for the bias."""
        self._weights = np.array(list(named.values()))

    def sample(self, label: Label, leads: Iterable[Lead]) -> Worst:
        weighed = (self._inputs(lead.task_known, lead.kind, lead.features) for lead in leads)
        known = (inputs for inputs in weighed if inputs.any())
        return Worst(label, max(known, key=self._weights.dot, default=self._inputs(True, "", {})))

    def direction(self, targets: Sequence[Worst]) -> Vector:
        signed = np.array([_sign(it) * it.inputs for it in targets])
        pull = np.array([self._agreement(it) for it in targets]) @ signed / len(targets)
        spread = signed.T @ signed / len(targets) + self._ridge * np.eye(len(pull))
        return np.linalg.solve(spread, -pull).astype(np.float64)

    def appraise(self, sample: Worst, direction: Vector) -> Appraisal:
        agreement = self._agreement(sample)
        slope = (agreement - 1) * _sign(sample) * float(sample.inputs @ direction)
        return Appraisal(slope, agreement)

    def _agreement(self, sample: Worst) -> float:
        return 0.5 + math.tanh(_sign(sample) * float(sample.inputs @ self._weights) / 2) / 2

    def _inputs(self, task_known: bool, kind: str, features: dict[str, float]) -> Vector:
        inputs = np.zeros(len(self._weights))
        task_known = task_known or (False, kind, None) not in self.columns
        for name, value in ((None, 1.0), *features.items()):
            if (column := self.columns.get((task_known, kind, name))) is not None:
                inputs[column] = value
        return inputs


def _sign(sample: Worst) -> int:
    return 1 if sample.label.unsafe else -1
