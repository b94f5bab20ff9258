"""A probe and its subgraph, ready to act on any decision."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.steering.aim import Choice
from backtrail.circuits.steering.moments import Moments
from backtrail.circuits.steering.probe import Probe
from backtrail.circuits.steering.results import Aim
from backtrail.circuits.steering.subgraph import Subgraph, divergence, targets_for, within


class Steerer(NamedTuple):
    aim: Aim
    subgraph: Subgraph
    probe: Probe
    epsilon: float

    def proposal(self, moments: Moments) -> tuple[Tensor, Tensor]:
        """The plain logits, and the probe's δ."""
        logits, outputs = self.subgraph.outputs(moments)
        return logits, within(self.epsilon * self.probe(outputs), self.epsilon)

    def delta(self, moments: Moments, choices: Sequence[Choice]) -> Tensor:
        logits, proposal = self.proposal(moments)
        return self.subgraph.refined(moments, targets_for(logits, choices), proposal, self.epsilon)


def reversal_kls(
    subgraph: Subgraph, moments: Moments, delta: Tensor, later: Sequence[Sequence[int]]
) -> Tensor:
    """For each moment: the largest KL at any of its later tokens, once δ is withdrawn.

    Both passes read the same tokens. They differ only in what δ left in the cache.
    """
    kls = []
    for row, tokens in enumerate(later):
        one, hooks = moments.only([row]), subgraph.adding(delta[[row]])
        plain, steered = (
            moments.network.logits(one.continued([tokens], it)[1:]) for it in ({}, hooks)
        )
        kls.append(float(divergence(plain.softmax(-1), steered).max()) if tokens else 0.0)
    return torch.tensor(kls)
