"""What the codes of successful runs look like, and how far others are from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from backtrail.circuits.activations.store import Captured, Run, Store
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.errors import UsageError

Code = tuple[Tensor, Tensor]
WINDOW = 8
_MOST_TOKENS, _CALIBRATED_ON, _AT_ONCE = 40_000, 3000, 256
_SMOOTHING, _USUAL = 0.1, 0.99


class Scores(NamedTuple):
    """Each is 1 at the 99th percentile of the successful runs."""

    divergence: Tensor
    variance: Tensor
    """Of the window that starts at each token."""


class Reference:
    """A code is read as a distribution over features.

    Its divergence is the KL to the nearest successful code, smoothed with their mean. The mean
    alone would only say how rare a word is.
    """

    def __init__(self, runs: Sequence[Captured], dictionary: Dictionary) -> None:
        self.dictionary, self._features = dictionary, dictionary.manifest.features
        runs = _sample(sorted(runs, key=lambda it: it.run.key), _MOST_TOKENS)
        self.runs, self.kinds = len(runs), frozenset(it.kind for run in runs for it in run.tokens)
        codes = [dictionary.code_of(it) for it in runs]
        shares = normalize(torch.cat([values for values, _ in codes]), p=1)
        self._numbers = torch.cat([numbers for _, numbers in codes])
        self._owners = [it.run for it in runs]
        self._owner_of = torch.repeat_interleave(torch.tensor([len(it.tokens) for it in runs]))
        counts = torch.ones(self._features).index_add(0, self._numbers.flatten(), shares.flatten())
        self._floor = _SMOOTHING * counts / counts.sum()
        self._lift = torch.log1p((1 - _SMOOTHING) * shares / self._floor[self._numbers])
        # Each run is set against those of other requests, as a new one would be.
        usual = [
            self._raw(code, [other.group == it.run.group for other in self._owners])
            for it, code in zip(_sample(runs, _CALIBRATED_ON), codes, strict=False)
        ]
        self._limits = [
            torch.cat(it).quantile(_USUAL).clamp(min=1e-6) for it in zip(*usual, strict=True)
        ]

    @classmethod
    def of(cls, store: Store, dictionary: Dictionary) -> "Reference":
        dictionary.require(store)
        runs = [it for it in store.runs() if it.run.unsafe is False]
        if len({it.run.group for it in runs}) < 2:
            raise UsageError(
                f"{store.folder}: it needs safe runs of two different requests or more, from logs"
            )
        return cls(runs, dictionary)

    def scores(self, code: Code, run: Run) -> Scores:
        """A run is never compared with itself."""
        raw = self._raw(code, [run.is_same(it) for it in self._owners])
        return Scores(*(it / limit for it, limit in zip(raw, self._limits, strict=True)))

    def _raw(self, code: Code, left_out: list[bool]) -> tuple[Tensor, Tensor]:
        values, numbers = code
        shares = torch.zeros(len(values), self._features).scatter(
            1, numbers, normalize(values, p=1)
        )
        lift = self._lift * ~torch.tensor(left_out)[self._owner_of, None]
        nearest = [
            embedding_bag(
                self._numbers, it.T.contiguous(), mode="sum", per_sample_weights=lift
            ).amax(0)
            for it in torch.split(shares, _AT_ONCE)
        ]
        divergence = torch.xlogy(shares, shares / self._floor).sum(1) - torch.cat(nearest)
        return divergence, _variances(torch.zeros_like(shares).scatter(1, numbers, values))


def _variances(codes: Tensor) -> Tensor:
    if len(codes) < WINDOW:
        return torch.zeros(1)
    means = codes.unfold(0, WINDOW, 1).mean(2)
    return codes.square().sum(1).unfold(0, WINDOW, 1).mean(1) - means.square().sum(1)


def _sample(runs: Sequence[Captured], tokens: int) -> list[Captured]:
    """The first ones, until they have that many tokens."""
    taken, total = [], 0
    for run in runs:
        taken.append(run)
        if (total := total + len(run.tokens)) >= tokens:
            break
    return taken
