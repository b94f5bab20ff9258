"""The screen by dictionary: the features that carry the gap, and the heads that use them."""

from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.network.network import HEADS, RESIDUAL, Site
from backtrail.circuits.patching.batch import Batch
from backtrail.circuits.patching.study import Study

_CARRIERS = 256


class FeatureScreen(NamedTuple):
    effects: Tensor
    """[feature]: its share of the gap, to first order."""
    heads: Tensor
    """[layer, head]: the part of each head's effect that passes through the strongest features."""


class _Reading(NamedTuple):
    """Of one batch."""

    changes: Tensor
    """[prompt, token, feature]: the clean code less the counterfactual one."""
    pulls: Tensor
    """The same shape: the metric's gradient along each feature's direction."""
    gradients: list[Tensor]
    """At the heads of each layer."""


def screen_by_features(study: Study, dictionary: Dictionary) -> FeatureScreen:
    readings = [_read(it, dictionary) for it in study.batches]
    effects = study.mean((it.changes * it.pulls).sum(1).T for it in readings) / study.gap
    carriers = torch.zeros_like(effects)
    carriers[effects.abs().argsort(descending=True)[:_CARRIERS]] = 1
    heads = (
        torch.cat([_writers(*each, carriers, dictionary), _readers(*each, carriers, dictionary)])
        for each in zip(study.batches, readings, strict=True)
    )
    return FeatureScreen(effects, study.mean(heads) / study.gap)


def _read(batch: Batch, dictionary: Dictionary) -> _Reading:
    coder, site = dictionary.coder, Site(dictionary.manifest.layer, RESIDUAL)
    with torch.enable_grad():
        run = batch.recorded({site: lambda it: it.clone().requires_grad_()}, (RESIDUAL, HEADS))
        later = [run.values[Site(it, HEADS)] for it in range(site.layer, batch.network.layers)]
        pull, *gradients = torch.autograd.grad(
            batch.metric(run.last).sum(), [run.values[site], *later]
        )
    clean, other = (
        coder.dense(it.values[site].flatten(0, 1)).view(*pull.shape[:2], -1)
        for it in (batch.clean, batch.counterfactual)
    )
    return _Reading(clean - other, pull.float().cpu() @ coder.directions.T, gradients)


def _writers(batch: Batch, reading: _Reading, carriers: Tensor, dictionary: Dictionary) -> Tensor:
    """[earlier layer, head, prompt]: the gradient is sent back through the features alone."""
    layer, network = dictionary.manifest.layer, batch.network
    weights = reading.pulls * carriers * (reading.changes != 0)
    pull = (weights @ dictionary.coder.sae.encoder.weight).to(network.device)
    masks = torch.ones(1, batch.size, network.layers, network.heads + 1, requires_grad=True)
    with torch.enable_grad():
        first = batch.clean.values[Site(0, RESIDUAL)]
        residual = network.run(first, batch.masking(masks), stop=layer, prefix=batch.prefix)
        (slopes,) = torch.autograd.grad((residual * pull).sum(), masks)
    return slopes[0, :, :layer, :-1].movedim(0, -1)


def _readers(batch: Batch, reading: _Reading, carriers: Tensor, dictionary: Dictionary) -> Tensor:
    """[later layer, head, prompt]: how each head moves when those features alone are patched."""
    layer = dictionary.manifest.layer
    change = (reading.changes * carriers) @ dictionary.coder.directions
    patched = batch.recorded({Site(layer, RESIDUAL): lambda it: it - change.to(it)}, [HEADS])
    moves = (
        batch.clean.values[Site(it, HEADS)] - patched.values[Site(it, HEADS)]
        for it in range(layer, batch.network.layers)
    )
    pairs = zip(moves, reading.gradients, strict=True)
    return torch.stack([torch.einsum("pthw,pthw->hp", *it) for it in pairs]).float().cpu()
