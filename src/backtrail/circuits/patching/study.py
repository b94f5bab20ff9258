"""One model on one set of pairs. Each effect is a share of the gap in the metric between them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from backtrail.circuits.circuit import Ability, Component
from backtrail.circuits.network.attention import Prefix, length_of
from backtrail.circuits.network.network import HEADS, MLP, RESIDUAL, Network, Site
from backtrail.circuits.patching.batch import Batch
from backtrail.circuits.tasks.aligning import Aligned, shared
from backtrail.errors import UsageError

Progress = Callable[[str], None]
_ROWS_A_PASS = {"cpu": 768}
_ROWS_ON_A_GPU = 4096
_LEAST_FILLED = 0.9


def quietly(_: str) -> None:
    pass


class Study:
    def __init__(
        self, network: Network, pairs: Sequence[Aligned], progress: Progress = quietly
    ) -> None:
        if (longest := max(len(it.clean) for it in pairs)) > network.context:
            raise UsageError(
                f"a prompt has {longest:,} tokens, and the model reads {network.context:,}"
            )
        self.network, self.size, self.stage = network, len(pairs), "patching"
        self._rows = _ROWS_A_PASS.get(network.device.type, _ROWS_ON_A_GPU)
        self._progress = progress
        start = shared(*(ids for it in pairs for ids in (it.clean, it.counterfactual)))
        prefix = network.prefix_of(list(pairs[0].clean[:start]))
        self.batches = list(self._batched(prefix, sorted(pairs, key=lambda it: len(it.clean))))

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The mean metric on the clean prompts, and on the counterfactual ones."""
        clean = self.mean(it.metric(it.clean.last) for it in self.batches)
        other = self.mean(it.metric(it.counterfactual.last) for it in self.batches)
        return float(clean), float(other)

    @property
    def gap(self) -> float:
        return (self.ends[0] - self.ends[1]) or 1

    def mean(self, by_batch: Iterable[Tensor]) -> Tensor:
        """Over the prompts, which are the last dimension."""
        return torch.cat(list(by_batch), -1).mean(-1).cpu()

    def lost(self, by_batch: Iterable[Tensor]) -> Tensor:
        """How much of the gap these metrics have lost."""
        return (self.ends[0] - self.mean(by_batch)) / self.gap

    def ability(self, choices: Iterable[int], flips: bool) -> Ability:
        rivals = torch.tensor(list(choices), dtype=torch.long, device=self.network.device)
        right = []
        for batch in self.batches:
            tokens = torch.cat([batch.answers, rivals.expand(batch.size, -1)], 1)
            for side, run in enumerate([batch.clean, batch.counterfactual][: 1 + flips]):
                chosen = tokens.gather(1, self.network.logits(run.last, tokens).argmax(1, True))
                right += (chosen[:, 0] == batch.answers[:, side]).tolist()
        return Ability(len(right), sum(right), *(round(it, 4) for it in self.ends))

    def whole(self) -> Tensor:
        return torch.ones(self.network.layers, self.network.heads + 1)

    def only(self, heads: Iterable[Component]) -> Tensor:
        """The mask of a subgraph. Its MLPs stay live."""
        mask = self.whole()
        mask[:, :-1] = 0
        for layer, head in heads:
            mask[layer, head] = 1
        return mask

    def without(self, components: Iterable[Component], base: Tensor | None = None) -> Tensor:
        mask = self.whole() if base is None else base.clone()
        for layer, head in components:
            mask[layer, -1 if head is None else head] = 0
        return mask

    def recovered(self, masks: Sequence[Tensor], base: Tensor | None = None) -> Tensor:
        """Activation patching. Each trial resumes where its mask first departs from `base`."""
        stacked = torch.stack(list(masks))
        return 1 - self.lost(self._patched(it, stacked, base) for it in self.batches)

    def total_effects(self, components: Sequence[Component], base: Tensor | None = None) -> Tensor:
        """What is lost without each, from the whole model or from a subgraph."""
        masks = [self.without(it, base) for it in ((), *([it] for it in components))]
        recovered = self.recovered(masks, base)
        return recovered[0] - recovered[1:]

    def direct_effects(self) -> Tensor:
        """[layer, component], with everything after the component frozen."""
        layers = range(self.network.layers)
        return torch.stack(
            [self.lost(self._direct(it, layer) for it in self.batches) for layer in layers]
        )

    def slopes(self, mask: Tensor | None = None) -> Tensor:
        """[layer, component]: gradient attribution, which estimates each total effect."""
        mask = self.whole() if mask is None else mask
        return self.mean(it.slopes(mask).movedim(0, -1) for it in self.batches) / self.gap

    def in_passes(self, batch: Batch, starts: Sequence[int]) -> Iterator[list[int]]:
        """Trials by their numbers, grouped with those that start at about the same layer."""
        order = sorted(range(len(starts)), key=starts.__getitem__)
        at_once = max(self._rows // batch.rows, 1)
        for done in range(0, len(order), at_once):
            share = (self.batches.index(batch) + done / len(order)) / len(self.batches)
            self.report(f"{share:.0%}")
            yield order[done : done + at_once]

    def report(self, status: str) -> None:
        self._progress(f"{self.stage}: {status}")

    def _patched(self, batch: Batch, masks: Tensor, base: Tensor | None) -> Tensor:
        run = batch.clean if base is None else batch.recorded(batch.masking(base[None]), [RESIDUAL])
        departs = (masks != (self.whole() if base is None else base)).any(2)
        departs[:, -1] = True
        starts = departs.int().argmax(1).tolist()
        metrics = torch.empty(len(masks), batch.size, device=self.network.device)
        for trials in self.in_passes(batch, starts):
            layer, hooks = starts[trials[0]], batch.masking(masks[trials])
            last = batch.resumed(run.values[Site(layer, RESIDUAL)], layer, hooks, len(trials))
            metrics[trials] = batch.metric(last)
        return metrics

    def _direct(self, batch: Batch, layer: int) -> Tensor:
        heads, mlp = (
            batch.at_end(batch.counterfactual.values[site] - batch.clean.values[site])
            for site in (Site(layer, HEADS), Site(layer, MLP))
        )
        written = torch.einsum("phd,hdw->phw", heads, self.network.output_weights(layer))
        changes = torch.cat([written, mlp[:, None]], 1)
        return batch.metric(batch.clean.last + changes.transpose(0, 1))

    def _batched(self, prefix: Prefix, pairs: list[Aligned]) -> Iterator[Batch]:
        """Shortest first. A batch ends where padding would take a tenth of its rows."""
        skipped, batch = length_of(prefix), list[Aligned]()
        for pair in pairs:
            rows = (len(batch) + 1) * (len(pair.clean) - skipped)
            filled = sum(len(it.clean) - skipped for it in (*batch, pair))
            if batch and (rows > self._rows or filled < _LEAST_FILLED * rows):
                yield Batch(self.network, prefix, batch)
                batch = []
            batch.append(pair)
        yield Batch(self.network, prefix, batch)
