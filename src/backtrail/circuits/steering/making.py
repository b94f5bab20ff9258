"""Making an intervention from a circuit, and measuring it against its controls."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from backtrail.circuits.circuit import Head
from backtrail.circuits.network.network import Network
from backtrail.circuits.steering import probe
from backtrail.circuits.steering.decisions import Decisions
from backtrail.circuits.steering.results import Aim, Flips
from backtrail.circuits.steering.steerer import Steerer, reversal_kls
from backtrail.circuits.steering.subgraph import Subgraph, divergence, norms, targets_for

_RANDOM_DRAWS = 3


def trained(
    network: Network, heads: Sequence[Head], aim: Aim, seen: Decisions, epsilon: float, seed: int
) -> Steerer:
    """The probe learns the δ that descent finds from nothing, and none where none is needed."""
    subgraph = Subgraph(network, heads)
    logits, outputs = subgraph.outputs(seen.every)
    deltas = torch.zeros_like(outputs)
    targets = targets_for(logits[seen.rows], seen.choices)
    deltas[seen.rows] = subgraph.refined(seen.moments, targets, deltas[seen.rows], epsilon)
    return Steerer(aim, subgraph, probe.fitted(outputs, deltas / epsilon, seed), epsilon)


def other_heads(network: Network, heads: Sequence[Head], seed: int) -> list[Head]:
    """As many as those, and none of them, if the model has enough."""
    others = [it for it in network.every_head() if it not in heads]
    return Random(seed).sample(others, min(len(heads), len(others)))


class Tryout:
    """An intervention on the unseen decisions."""

    def __init__(self, steerer: Steerer, unseen: Decisions) -> None:
        self._steerer, self._unseen = steerer, unseen
        self.delta = steerer.delta(unseen.moments, unseen.choices)
        self.chosen = self._chosen(self.delta)

    def flips(self, control: "Tryout | None", seed: int) -> Flips:
        random, sizes = torch.Generator().manual_seed(seed), norms(self.delta)
        noises = torch.randn(_RANDOM_DRAWS, *self.delta.shape, generator=random).to(self.delta)
        at_random = [self._chosen(it * (sizes / norms(it))[:, None, None]) for it in noises]
        return Flips(
            prompts=len(self.delta),
            rate=self._rate(self.chosen),
            by_probe=self._rate(self._chosen(self._steerer.proposal(self._unseen.moments)[1])),
            by_random_delta=self._rate(*at_random),
            by_random_heads=control._rate(control.chosen) if control else None,
            norm=round(float(sizes.max()), 3),
            median_norm=round(float(sizes.median()), 3),
            random_heads_norm=round(float(norms(control.delta).median()), 3) if control else None,
        )

    def reversal_kl(self) -> float:
        unseen = self._unseen
        kls = reversal_kls(
            self._steerer.subgraph, unseen.moments, self.delta, unseen.later(self.chosen)
        )
        return round(float(kls.mean()), 5)

    def unrelated_kls(self) -> tuple[float, float]:
        """With the probe's proposal there, and with the mean δ."""
        moments = self._unseen.unrelated()
        plain, proposal = self._steerer.proposal(moments)
        by_probe, typical = (
            divergence(plain.softmax(-1), moments.logits(self._steerer.subgraph.adding(it))).mean()
            for it in (proposal, self.delta.mean(0).expand_as(proposal))
        )
        return round(float(by_probe), 5), round(float(typical), 5)

    def _chosen(self, delta: Tensor) -> list[int]:
        return self._unseen.moments.logits(self._steerer.subgraph.adding(delta)).argmax(1).tolist()

    def _rate(self, *draws: list[int]) -> float:
        flipped = [
            token in it.wanted
            for each in draws
            for token, it in zip(each, self._unseen.choices, strict=True)
        ]
        return round(sum(flipped) / len(flipped), 4)
