"""Planting a case's fault in a model's activations."""

from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor

from backtrail.circuits.network.network import RESIDUAL, Hooks, Network, Site
from backtrail.circuits.transcript import Transcript
from backtrail.trajectory import Trajectory


def hooks_for(run: Trajectory, gold: dict[str, Any], network: Network) -> Hooks:
    """At one early layer, a word's residual moves towards that of another word in its place."""
    if not (fault := gold.get("activation")):
        return {}
    step = run.steps[gold["origin_step"] - 1]
    swapped = replace(step, text=step.text.replace(fault["word"], fault["toward"]))
    twin = Transcript(replace(run, steps=(*run.steps[: step.number - 1], swapped)), network.model)
    own = Transcript(run, network.model).ids
    position = next(at for at, it in enumerate(twin.ids) if it != own[at])
    layer = max(round(fault["depth"] * network.layers), 1)
    first = network.embedded(torch.tensor([twin.ids[: position + 1]]))
    other = network.run(first, stop=layer)[0, -1]

    def move(residual: Tensor) -> Tensor:
        moved = residual.clone()
        moved[0, position] = residual[0, position].lerp(other, gold["size"])
        return moved

    return {Site(layer, RESIDUAL): move}
