"""The loss of a judge whose labels belong to runs, and whose scores belong to leads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail.evidence.lead import Features

BIAS = "bias"
_SHARPNESS = 3.0

Array = NDArray[np.float64]


class Bag(NamedTuple):
    """The leads of one run, of which at least one is real if it is `positive`."""

    leads: list[tuple[str, Features]]
    positive: bool
    doubt: float
    """The chance that no lead explains the label. Such runs must not drag weak leads up."""
    weight: float


class Loss:
    """Weighted log loss of each bag's worst lead, with a smooth maximum. No bag may be empty."""

    def __init__(self, bags: Sequence[Bag]) -> None:
        leads = [lead for bag in bags for lead in bag.leads]
        self.names = sorted({(kind, name) for kind, values in leads for name in (BIAS, *values)})
        """The kind of lead and the feature that each parameter is for."""
        column = {name: number for number, name in enumerate(self.names)}
        cells = [
            (row, column[kind, name], value)
            for row, (kind, features) in enumerate(leads)
            for name, value in ((BIAS, 1), *features.items())
            if value
        ]
        rows, columns, self._values = np.array(cells, dtype=float).T.copy()
        self._rows, self._columns = rows.astype(int), columns.astype(int)
        self._sizes = np.array([len(bag.leads) for bag in bags])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._sign = np.array([1.0 if bag.positive else -1.0 for bag in bags])
        self._weight = np.array([bag.weight for bag in bags])
        self._doubt = np.array([bag.doubt for bag in bags])

    def __call__(self, parameters: Array, offsets: Array | float = 0) -> tuple[float, Array]:
        """The loss and its gradient. `offsets` are added to the leads' logits."""
        logits = np.bincount(self._rows, self._values * parameters[self._columns]) + offsets
        worst = np.maximum.reduceat(logits, self._starts)
        share = np.exp(_SHARPNESS * (logits - worst.repeat(self._sizes)))
        share /= np.add.reduceat(share, self._starts).repeat(self._sizes)
        pooled = np.add.reduceat(share * logits, self._starts)
        right = 0.5 + np.tanh(self._sign * pooled / 2) / 2
        likelihood = self._doubt + (1 - self._doubt) * right + 1e-12
        slope = -self._weight * self._sign * (1 - self._doubt) * right * (1 - right) / likelihood
        each = share * (1 + _SHARPNESS * (logits - pooled.repeat(self._sizes)))
        pulls = self._values * (slope.repeat(self._sizes) * each)[self._rows]
        gradient = np.bincount(self._columns, pulls, len(self.names)).astype(float)
        return float(-self._weight @ np.log(likelihood)), gradient
