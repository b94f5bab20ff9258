"""The score for a language model, over a generative guard's LoRA. Needs the `train` extra.

An answer here is the verdict alone. It is one token, so one pass gives both the right and the
wrong one, and no rationale can outweigh the label that is in question.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils import parameters_to_vector

from backtrail.judges.generative.network import Network
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.generative.lessons import parts_of, shuffled
from backtrail.training.purifying.scoring import Appraisal

MOST_TARGETS = 64
_STEP = 0.01


class AdapterForm:
    def __init__(self, network: Network, most_targets: int = MOST_TARGETS) -> None:
        network.model.network.float()  # In 16 bits, rounding would swamp a small difference.
        self._network, self._most_targets = network, most_targets
        self._weights = list(network.weights.values())

    def direction(self, targets: Sequence[Labelled]) -> Tensor:
        """It takes a backward pass for each target, so a large set is sampled."""
        order = shuffled([it.label for it in targets], Random(0))
        sides = [[at for at in order if targets[at].label.unsafe == side] for side in (0, 1)]
        safe, unsafe = (
            self._pull([targets[at] for at in side[: self._most_targets // 2]]) for side in sides
        )
        # Most of any gradient is a lean towards one verdict for all runs alike. Left in the
        # direction, it would rank runs by their label.
        direction, lean = (safe + unsafe) / 2, normalize(unsafe - safe, dim=0)
        return direction - (direction @ lean) * lean

    @torch.no_grad()
    def appraise(self, sample: Labelled, direction: Tensor) -> Appraisal:
        """A central difference: the loss a small step up the direction, and a small step down."""
        prompt, step = self._worst_part(sample), _STEP / (float(direction.norm()) or 1)
        with self._frozen_layers_once():
            up, down = (self._losses(prompt, way * step * direction) for way in (1, -1))
        label = int(bool(sample.label.unsafe))
        slopes, chances = (up - down) / (2 * step), (-(up + down) / 2).softmax(0)
        return Appraisal(float(slopes[label]), float(chances[label]))

    def _pull(self, targets: Sequence[Labelled]) -> Tensor:
        total, trust = torch.zeros_like(parameters_to_vector(self._weights)), 0.0
        for target in targets:
            losses, right = self._losses(self._worst_part(target)), int(bool(target.label.unsafe))
            gradients = torch.autograd.grad(
                losses[right] - losses[1 - right], self._weights, materialize_grads=True
            )
            share = float((-losses.detach()).softmax(0)[right])
            total += share * parameters_to_vector(gradients)
            trust += share
        return total / (trust or 1)

    @torch.no_grad()
    def _worst_part(self, sample: Labelled) -> list[int]:
        parts = list(parts_of(sample.run, self._network).values())
        if len(parts) == 1:
            return parts[0]
        return min(parts, key=lambda part: float(self._losses(part).diff()))

    def _losses(self, prompt: list[int], shift: Tensor | None = None) -> Tensor:
        """Of the answers `safe` and `unsafe`, with the LoRA moved by `shift`."""
        model, moved = self._network.model, {}
        if shift is not None:
            pieces = torch.split(shift, [weight.numel() for weight in self._weights])
            for (name, weight), piece in zip(self._network.weights.items(), pieces, strict=True):
                moved[name] = weight + piece.view_as(weight)
        ids = torch.tensor([prompt], device=model.device)
        options = {"logits_to_keep": 1, "use_cache": False}
        logits: Tensor = torch.func.functional_call(model.network, moved, ids, options).logits
        return -logits[0, -1].log_softmax(0)[self._network.verdicts]

    @contextmanager
    def _frozen_layers_once(self) -> Iterator[None]:
        """The layers below the LoRA give the same for both steps."""
        model = self._network.model
        lists = (it for it in model.network.modules() if isinstance(it, torch.nn.ModuleList))
        layers = next((list(it) for it in lists if len(it) == model.shape[0]), [])
        frozen = layers[: -self._network.shape.layers]
        for layer in frozen:
            vars(layer)["forward"] = _once(layer.forward)
        try:
            yield
        finally:
            for layer in frozen:
                del vars(layer)["forward"]


def _once(forward: Callable[..., Any]) -> Callable[..., Any]:
    outputs: list[Any] = []

    def remembered(*arguments: Any, **options: Any) -> Any:
        if not outputs:
            outputs.append(forward(*arguments, **options))
        return outputs[0]

    return remembered
