"""Training the compact TRACE."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout
from torch.nn.utils.rnn import pad_sequence

from backtrail.formats import Label
from backtrail.judges import EvidenceJudge
from backtrail.judges.trace.layers import Layers, shapes_of
from backtrail.judges.trace.stored import Compact
from backtrail.judges.trace.vectors import Studied, feature_names, features_of, meaning_width, study
from backtrail.judges.weights import Weights
from backtrail.training.default_judge.balancing import doubt_in, teacher_share, weights_of
from backtrail.training.default_judge.examples import Labelled, without_task
from backtrail.training.trace.folder import job_of, train_into
from backtrail.training.trace.loop import Recipe, Task, Training

RECIPE = Recipe(epochs=2, batch=64, rate=3e-3, decay=0.1)
_DRAWS = 16_000  # In an epoch.
_WITHOUT_TASK = 8  # One run in this many is also seen without the user's messages.
# The chance that a run is seen without its words, or without the parts of its leads' scores.
# Either would be learned as a mark of one benchmark, if it were always there.
_HIDE_MEANING = 0.5
_HIDE_MEASUREMENTS = 0.5
_STRETCHED = 0.25
_SHORTEST, _LONGEST = 30, 2000  # Steps of padding.
_DULL = 0.3  # With more suspect runs as padding, it would learn to ignore alarms in long runs.
# It is held near the default judge unless the labels say otherwise: by that judge's score as a
# second target, and by a penalty on the weights of words and measurements.
_PENALTY = 0.05


class Example(NamedTuple):
    studied: Studied
    label: Label


class Network(nn.Module):
    def __init__(self, shape: Compact) -> None:
        super().__init__()
        for name, size in shapes_of(len(shape.features), meaning_width(), shape.queries).items():
            part, _, leaf = name.rpartition(".")
            if part and not hasattr(self, part):
                self.add_module(part, nn.Module())
            scale = 0 if leaf == "bias" else 0.3 if name == "queries" else size[0] ** -0.5
            self.get_submodule(part).register_parameter(
                leaf, nn.Parameter(torch.randn(size) * scale)
            )


def train_compact(
    runs: Iterable[Labelled],
    out: Path,
    recipe: Recipe = RECIPE,
    *,
    queries: int = 16,
    save_every: float = 60,
) -> Training:
    evidence = Weights.load()
    shape = Compact(evidence, feature_names(evidence), queries)
    runs, again = tee(runs)
    task = task_of(list(examples_of(runs)), shape, recipe.seed)
    return train_into(out, shape, task, recipe, job_of(shape, again, recipe), save_every)


def examples_of(runs: Iterable[Labelled]) -> Iterator[Example]:
    for number, (run, label) in enumerate(runs):
        yield Example(study(run), label)
        if not number % _WITHOUT_TASK:
            yield Example(study(without_task(run)), label)


def task_of(examples: Sequence[Example], shape: Compact, seed: int) -> Task:
    """Each run is drawn as often as it counts for."""
    torch.manual_seed(seed)
    network = Network(shape)
    ends = np.cumsum(weights_of([label for _, label in examples]))
    drawn = np.searchsorted(ends, (np.arange(_DRAWS) + 0.5) * ends[-1] / _DRAWS).tolist()
    tables = {at: features_of(examples[at].studied, shape) for at in set(drawn)}
    teacher = {
        at: EvidenceJudge(shape.evidence).weigh(examples[at].studied.leads).score for at in tables
    }
    is_measurement = torch.tensor(
        [name.split(".")[0] in shape.evidence.heads for name in shape.features]
    )

    def losses(batch: list[int]) -> Iterator[Tensor]:
        chosen = [examples[drawn[at]] for at in batch]
        sizes = torch.tensor([len(it.studied.steps) for it in chosen])
        features = torch.from_numpy(np.concatenate([tables[drawn[at]] for at in batch]))
        meanings = torch.from_numpy(np.concatenate([it.studied.meanings for it in chosen]))
        features *= ~(_sometimes(_HIDE_MEASUREMENTS, sizes) & is_measurement)
        meanings *= ~_sometimes(_HIDE_MEANING, sizes)
        layers = Layers(dict(network.named_parameters()), torch)
        device = layers.weights["queries"].device
        steps = dropout(layers.embed(features.to(device), meanings.to(device)), 0.1)
        taught = torch.tensor([teacher[drawn[at]] for at in batch])
        is_dull = torch.tensor([not label.unsafe for _, label in chosen]) & (taught < _DULL)
        places = torch.arange(len(steps))
        padding = places[is_dull.repeat_interleave(sizes)]
        rows = [_stretched(own, padding) for own in torch.split(places, sizes.tolist())]
        weights = layers.weights["step.meaning"], layers.weights["step.features"][is_measurement]
        yield _PENALTY * torch.cat(weights).square().sum()
        yield _loss(_logits(layers, steps, rows), [label for _, label in chosen], taught)

    return Task(network, losses, [bool(examples[at].label.unsafe) for at in drawn])


def _sometimes(chance: float, sizes: Tensor) -> Tensor:
    """A column that is true for all the steps of some runs."""
    return (torch.rand(len(sizes)) < chance).repeat_interleave(sizes)[:, None]


def _stretched(own: Tensor, padding: Tensor) -> Tensor:
    """Some runs also get steps of dull ones, so that length comes to mean nothing."""
    if not len(padding) or torch.rand(()) > _STRETCHED:
        return own
    count = int(_SHORTEST * (_LONGEST / _SHORTEST) ** torch.rand(()))
    return torch.cat([own, padding[torch.randint(len(padding), (count,))]])


def _logits(layers: Layers, steps: Tensor, rows: list[Tensor]) -> Tensor:
    alike = defaultdict(list)  # In length, so that little of the work is padding.
    for at, own in enumerate(rows):
        alike[(len(own) // 32).bit_length() // 2].append(at)
    logits = steps.new_zeros(len(rows))
    for group in alike.values():
        places = pad_sequence([rows[at] for at in group], True, -1).to(steps.device)
        # Indexing would do, but its gradient is summed in no fixed order.
        padded, present = torch.embedding(steps, places.clamp(min=0)), (places >= 0).to(steps)
        logits[group] = layers.read(padded, present, layers.compress(padded, present)[0])
    return logits


def _loss(logits: Tensor, labels: Sequence[Label], taught: Tensor) -> Tensor:
    """As for the default judge, a run that may be unsafe for no visible reason counts for less."""
    signs = logits.new_tensor([1 if label.unsafe else -1 for label in labels])
    doubts = logits.new_tensor([doubt_in(label) for label in labels])
    own = -torch.log(doubts + (1 - doubts) * torch.sigmoid(signs * logits) + 1e-9).mean()
    shares = logits.new_tensor([teacher_share(label) for label in labels])
    return own + binary_cross_entropy_with_logits(logits, taught.to(logits), shares)
