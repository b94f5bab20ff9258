"""Which candidates lie on a path to the answer, and which paths those are."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtrail.circuits.circuit import Edge, Head
from backtrail.circuits.network.attention import INPUTS
from backtrail.circuits.patching.paths import Path, outflow, path_effects
from backtrail.circuits.patching.study import Study

OUTPUT = "output"
_WORTH_DRAWING = 0.005


class Paths:
    """Between the candidates, and from them to the logits."""

    def __init__(self, study: Study, candidates: Sequence[Head]) -> None:
        self._study, self._candidates = study, list(candidates)
        self._outputs, inputs = outflow(study, candidates)
        layers, heads = torch.tensor(candidates).T
        self._between = inputs[:, layers, heads]

    def flows(self) -> Tensor:
        """[candidate]: how much it sends along them."""
        return self._outputs.abs() + self._between.sum((1, 2)).abs()

    def edges(self, heads: Sequence[Head]) -> list[Edge]:
        """Of the paths among these heads, as many as there are heads are patched exactly."""
        numbers = [self._candidates.index(it) for it in heads]
        estimates = {
            Path(self._candidates[one], self._candidates[other], via): abs(effect)
            for one in numbers
            for other in numbers
            for via, effect in zip(INPUTS, self._between[one, other].tolist(), strict=True)
            if self._candidates[one][0] < self._candidates[other][0]
        }
        ranked = sorted(estimates, key=estimates.__getitem__, reverse=True)[: len(heads)]
        paths = [it for it in ranked if estimates[it] >= _WORTH_DRAWING / 2]
        edges = [
            *(
                Edge(self._candidates[it], None, OUTPUT, round(float(self._outputs[it]), 4))
                for it in numbers
            ),
            *exact_edges(self._study, paths),
        ]
        drawn = (it for it in edges if abs(it.effect) >= _WORTH_DRAWING)
        return sorted(drawn, key=lambda it: -abs(it.effect))


def exact_edges(study: Study, paths: Sequence[Path]) -> list[Edge]:
    effects = path_effects(study, paths).tolist()
    return [Edge(*path, round(it, 4)) for path, it in zip(paths, effects, strict=True)]
