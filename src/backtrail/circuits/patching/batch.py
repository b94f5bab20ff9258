"""Some pairs of prompts, run side by side from the prefix that they share."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.network.attention import Prefix, length_of
from backtrail.circuits.network.network import (
    HEADS,
    MLP,
    RESIDUAL,
    Hook,
    Hooks,
    Network,
    Site,
    keeping,
)
from backtrail.circuits.tasks.aligning import Aligned


class Run(NamedTuple):
    values: dict[Site, Tensor]
    last: Tensor
    """The final residual at each prompt's last token."""


class Batch:
    """A mask is [..., layer, component]: a layer's heads, and then its MLP.

    At 1 a component is live, and at 0 it takes its value from the counterfactual run.
    """

    def __init__(self, network: Network, prefix: Prefix, pairs: Sequence[Aligned]) -> None:
        self.network, self.prefix, self.size = network, prefix, len(pairs)
        skipped, longest = length_of(prefix), max(len(it.clean) for it in pairs)
        self.rows = self.size * (longest - skipped)
        # Nothing attends to a later token, so the padding needs no mask.
        self._clean_ids, self._other_ids = (
            torch.tensor([[*ids[skipped:], *[0] * (longest - len(ids))] for ids in side])
            for side in ([it.clean for it in pairs], [it.counterfactual for it in pairs])
        )
        self._ends = torch.tensor([len(it.clean) - skipped - 1 for it in pairs]).to(network.device)
        self.answers = torch.tensor([[it.answer, it.foil] for it in pairs]).to(network.device)

    @cached_property
    def clean(self) -> Run:
        return self.recorded()

    @cached_property
    def counterfactual(self) -> Run:
        return self.recorded(parts=(RESIDUAL, HEADS, MLP), ids=self._other_ids)

    def recorded(
        self,
        hooks: Hooks | None = None,
        parts: Iterable[str] = (RESIDUAL, HEADS, MLP),
        ids: Tensor | None = None,
    ) -> Run:
        values: dict[Site, Tensor] = {}
        hooks = hooks or {}
        sites = (Site(layer, part) for part in parts for layer in range(self.network.layers))
        kept = {it: keeping(values, it, hooks.get(it)) for it in sites}
        first = self.network.embedded(self._clean_ids if ids is None else ids, self.prefix)
        return Run(values, self.resumed(first, 0, {**hooks, **kept}))

    def resumed(self, residual: Tensor, layer: int, hooks: Hooks, trials: int = 1) -> Tensor:
        """The last residuals of several copies of the batch, from their input to `layer`."""
        copies = residual.repeat(trials, 1, 1)
        return self.at_end(self.network.run(copies, hooks, start=layer, prefix=self.prefix))

    def at_end(self, value: Tensor) -> Tensor:
        ends = self._ends.repeat(len(value) // self.size)
        return value[torch.arange(len(value), device=value.device), ends]

    def metric(self, last: Tensor) -> Tensor:
        """[trial, prompt], from the last residuals."""
        logits = self.network.logits(last.reshape(-1, self.size, last.shape[-1]), self.answers)
        return logits[..., 0] - logits[..., 1]

    def masking(self, masks: Tensor) -> dict[Site, Hook]:
        """Hooks for masks that are [trial, layer, component], or [trial, prompt, layer, ...]."""
        masks = masks.to(self.network.device)
        masks = masks if masks.ndim == 4 else masks[:, None]
        hooks = {}
        for layer, mask in enumerate(masks.unbind(2)):
            heads, mlp = mask[:, :, None, :-1, None], mask[:, :, None, -1:]
            for site, live in (Site(layer, HEADS), heads), (Site(layer, MLP), mlp):
                if masks.requires_grad or (live != 1).any():
                    hooks[site] = mixing(self.counterfactual.values[site], live)
        return hooks

    def slopes(self, mask: Tensor) -> Tensor:
        """[prompt, layer, component]: the gradient of the metric at this mask.

        That is each component's change from the counterfactual, times the gradient there.
        """
        masks = mask.expand(1, self.size, -1, -1).clone().requires_grad_()
        with torch.enable_grad():
            metric = self.metric(self.recorded(self.masking(masks), parts=()).last)
            return torch.autograd.grad(metric.sum(), masks)[0][0]


def mixing(other: Tensor, live: Tensor) -> Hook:
    """`live` starts [trial, prompt or 1, ...], and says how much of the value stays its own."""

    def mix(value: Tensor) -> Tensor:
        trials = torch.unflatten(value, 0, (-1, len(other)))
        return torch.lerp(other, trials, live.to(value.dtype)).flatten(0, 1)

    return mix
