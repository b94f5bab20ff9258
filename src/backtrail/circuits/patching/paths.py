"""Path patching, as in Wang et al. 2022: a head's change reaches one receiver and no other head.

The MLPs between them stay live.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.circuit import Head
from backtrail.circuits.network.attention import INPUTS
from backtrail.circuits.network.network import HEADS, RESIDUAL, Hook, Site, keeping
from backtrail.circuits.patching.batch import Batch, mixing
from backtrail.circuits.patching.study import Study


class Path(NamedTuple):
    sender: Head
    receiver: Head
    via: str
    """The receiver's query, key or value."""


class Outflow(NamedTuple):
    output: Tensor
    """[sender]: the effect of its path to the logits."""
    inputs: Tensor
    """[sender, layer, head, via]: the effect of its path to each head, to first order."""


def outflow(study: Study, senders: Sequence[Head]) -> Outflow:
    """One pass for each sender gives all its paths at once."""
    outputs, inputs = zip(*(_outflow(study, it, senders) for it in study.batches), strict=True)
    return Outflow(study.lost(outputs), -study.mean(inputs) / study.gap)


def path_effects(study: Study, paths: Sequence[Path]) -> Tensor:
    """Exactly."""
    return study.lost(_metrics(study, it, paths) for it in study.batches)


def _outflow(study: Study, batch: Batch, senders: Sequence[Head]) -> tuple[Tensor, Tensor]:
    network, (clean, gradients) = study.network, _input_gradients(batch)
    shape = len(senders), network.layers, network.heads, len(INPUTS), batch.size
    inputs = torch.zeros(shape, device=network.device)
    outputs = torch.empty(len(senders), batch.size, device=network.device)
    for trials in study.in_passes(batch, [layer for layer, _ in senders]):
        changed = dict[Site, Tensor]()
        hooks = _frozen(batch, [senders[it] for it in trials])
        hooks |= {site: keeping(changed, site) for site in clean}
        layer = senders[trials[0]][0]
        residual = batch.clean.values[Site(layer, RESIDUAL)]
        outputs[trials] = batch.metric(batch.resumed(residual, layer, hooks, len(trials)))
        for site, value in changed.items():
            change = torch.unflatten(value, 0, (len(trials), -1)) - clean[site]
            effects = torch.einsum("spthw,pthw->shp", change, gradients[site]).float()
            inputs[:, site.layer, :, INPUTS.index(site.part)][trials] = effects
    return outputs, inputs


def _input_gradients(batch: Batch) -> tuple[dict[Site, Tensor], dict[Site, Tensor]]:
    """Every head's clean query, key and value, and the metric's gradient at each."""
    with torch.enable_grad():
        run = batch.recorded({Site(0, RESIDUAL): lambda it: it.clone().requires_grad_()}, INPUTS)
        gradients = torch.autograd.grad(batch.metric(run.last).sum(), list(run.values.values()))
    values = {site: it.detach() for site, it in run.values.items()}
    return values, dict(zip(values, gradients, strict=True))


def _metrics(study: Study, batch: Batch, paths: Sequence[Path]) -> Tensor:
    """One pass finds what each receiver would be given, and a second gives it that."""
    network = study.network
    metrics = torch.empty(len(paths), batch.size, device=network.device)
    for trials in study.in_passes(batch, [it.receiver[0] for it in paths]):
        chosen = [paths[it] for it in trials]
        first, last = min(it.sender[0] for it in chosen), max(it.receiver[0] for it in chosen)
        received = dict[Site, Tensor]()
        hooks = _frozen(batch, [it.sender for it in chosen])
        live = {
            Site(it.receiver[0], it.via): torch.ones(len(chosen), network.heads) for it in chosen
        }
        for trial, (_, (layer, head), via) in enumerate(chosen):
            live[Site(layer, via)][trial, head] = 0
        hooks |= {site: keeping(received, site) for site in live}
        residual = batch.clean.values[Site(first, RESIDUAL)].repeat(len(chosen), 1, 1)
        network.run(residual, hooks, start=first, stop=last + 1, prefix=batch.prefix)
        patches = {site: _taking(received[site], live[site], batch.size) for site in live}
        layer = chosen[0].receiver[0]
        residual = batch.clean.values[Site(layer, RESIDUAL)]
        metrics[trials] = batch.metric(batch.resumed(residual, layer, patches, len(chosen)))
    return metrics


def _frozen(batch: Batch, senders: Sequence[Head]) -> dict[Site, Hook]:
    """Every head keeps its clean value, except each trial's sender."""
    network = batch.network
    clean = torch.ones(network.layers, len(senders), 1, 1, network.heads, 1, device=network.device)
    for trial, (layer, head) in enumerate(senders):
        clean[layer, trial, :, :, head] = 0

    def fixed(site: Site) -> Hook:
        mix = mixing(batch.counterfactual.values[site], clean[site.layer])
        return lambda _: mix(batch.clean.values[site])

    return {site: fixed(site) for site in (Site(it, HEADS) for it in range(network.layers))}


def _taking(received: Tensor, live: Tensor, prompts: int) -> Hook:
    weights = live.to(received).repeat_interleave(prompts, 0)[:, None, :, None]
    return lambda value: torch.lerp(received, value, weights)
