"""Putting a δ on some heads, and finding the one that changes a choice."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from backtrail.circuits.circuit import Head
from backtrail.circuits.network.network import HEADS, Hook, Hooks, Network, Site, keeping
from backtrail.circuits.steering.aim import Choice
from backtrail.circuits.steering.moments import Moments

_STEPS = 45
_STEP = 0.12
"""Of ε."""
_NEAR_ENOUGH = 0.2
"""The KL at which a descent stops. Going on would only make δ harder to withdraw."""
_LATENESS, _EASING = 3.5, 0.1
"""How much the first step favours late heads, and how much less each next one does."""


class Subgraph:
    """δ is [moment, head, head's width], in an orthonormal basis of what each head can write.

    So its norm is in the residual's own units, whatever the gain of a head's output weights.
    """

    def __init__(self, network: Network, heads: Sequence[Head]) -> None:
        self.network, self.heads = network, sorted(heads)
        self._layers = {
            layer: [head for _, head in each]
            for layer, each in groupby(self.heads, lambda it: it[0])
        }
        self._bases = torch.stack(
            [_basis(network.output_weights(layer)[head]) for layer, head in self.heads]
        )
        self.shape = self._bases.shape[:2]

    def outputs(self, moments: Moments) -> tuple[Tensor, Tensor]:
        """The logits, and these heads' outputs in the shape of a δ."""
        values = dict[Site, Tensor]()
        sites = [Site(it, HEADS) for it in self._layers]
        logits = moments.logits({it: keeping(values, it) for it in sites})
        return logits, torch.cat(
            [values[it][0, :, self._layers[it.layer]] for it in sites], 1
        ).float()

    def adding(self, delta: Tensor, rows: Sequence[int] | None = None) -> Hooks:
        """To those tokens of a pass, or else to each of them in turn."""
        changes = torch.einsum("mhb,hbw->mhw", delta, self._bases)
        parts = torch.split(changes, list(map(len, self._layers.values())), 1)
        places = torch.tensor(range(len(delta)) if rows is None else rows, device=delta.device)

        def add(heads: list[int], change: Tensor) -> Hook:
            where = places.new_zeros(()), places[:, None], places.new_tensor(heads)
            return lambda value: value.index_put(where, change.to(value), accumulate=True)

        pairs = zip(self._layers.items(), parts, strict=True)
        return {Site(layer, HEADS): add(heads, part) for (layer, heads), part in pairs}

    def refined(self, moments: Moments, targets: Tensor, delta: Tensor, epsilon: float) -> Tensor:
        """Projected gradient descent on KL(target ‖ model), for each moment by itself.

        Every later layer caches what a head wrote, and later tokens read it there. So descent
        starts with the last heads, and turns to earlier ones only while those are not enough.
        """
        later = delta.new_tensor([[self.network.layers - layer] for layer, _ in self.heads])
        delta, rows = within(delta, epsilon), list(range(len(delta)))
        for number in range(_STEPS):
            with torch.enable_grad():
                moving = delta[rows].requires_grad_()
                losses = divergence(targets[rows], moments.only(rows).logits(self.adding(moving)))
                if not (is_far := losses > _NEAR_ENOUGH).any():
                    break
                (gradient,) = torch.autograd.grad(losses.sum(), moving)
            rows = [row for row, far in zip(rows, is_far.tolist(), strict=True) if far]
            step = gradient[is_far] / later ** max(_LATENESS - _EASING * number, 0)
            step /= norms(step).clamp(min=1e-20)[:, None, None]
            delta[rows] = within(delta[rows] - _STEP * epsilon * step, epsilon)
        return delta


def targets_for(logits: Tensor, choices: Sequence[Choice]) -> Tensor:
    """[moment, token]: the model's own odds, among the wanted tokens alone."""
    allowed = torch.zeros_like(logits, dtype=torch.bool)
    for row, choice in enumerate(choices):
        allowed[row, choice.wanted] = True
    return logits.masked_fill(~allowed, -torch.inf).softmax(-1)


def divergence(target: Tensor, logits: Tensor) -> Tensor:
    """KL(target ‖ softmax(logits)), for each row."""
    return (torch.xlogy(target, target) - target * logits.log_softmax(-1)).sum(-1).clamp(min=0)


def norms(delta: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(delta, dim=(1, 2))
    return lengths


def within(delta: Tensor, epsilon: float) -> Tensor:
    return delta * (epsilon / norms(delta).clamp(min=epsilon))[:, None, None]


def _basis(weights: Tensor) -> Tensor:
    """Rows of head outputs that write orthonormal vectors. `weights` is [head's width, width]."""
    gains, axes = torch.linalg.eigh(weights.cpu().double() @ weights.cpu().double().T)
    scales = torch.where(gains > 1e-8 * gains.max(), gains.rsqrt(), 0)
    # The symmetric root is unique, so a saved probe means the same on any machine.
    root: Tensor = axes * scales @ axes.T
    return root.float().to(weights.device)
