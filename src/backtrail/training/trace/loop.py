"""The training loop: AdamW on a cosine schedule, which can stop and resume to the same weights."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from backtrail.errors import UsageError
from backtrail.models.adapting import trainable
from backtrail.training.trace.checkpoints import Checkpoint

_WARM_UP = 0.05


class Task(NamedTuple):
    network: nn.Module
    losses: Callable[[list[int]], Iterator[Tensor]]
    """For some examples, by index, the parts that add up to their mean loss."""
    unsafe: Sequence[bool]
    """The label of each example."""


class Recipe(NamedTuple):
    epochs: int
    batch: int
    rate: float
    seed: int = 0
    decay: float = 0.01
    head_boost: float = 1
    """The head's rate, as a multiple of the rest's."""


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float


Training = Generator[Progress, None, None]


def fit(task: Task, recipe: Recipe, checkpoint: Checkpoint | None = None) -> Training:
    """It trains as the result is consumed, and goes on from `checkpoint` if that exists."""
    network, losses, unsafe = task
    accelerator = Accelerator()
    weights = trainable(network.to(accelerator.device))
    optimizer = _optimizer(weights, recipe)
    batches = _batches(torch.tensor(unsafe), recipe)
    done = checkpoint.restore(network, optimizer) if checkpoint else 0
    saved = time.monotonic()
    network.train()
    for batch in batches[done:]:
        # Seeded by the step, so that a resumed run needs no generator's state.
        torch.manual_seed(hash((recipe.seed, done)))
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * _schedule((done + 1) / (len(batches) + 1))
        optimizer.zero_grad()
        loss = 0.0
        for part in losses(batch):
            accelerator.backward(part)
            loss += part.item()
        if not accelerator.clip_grad_norm_(weights.values(), 1.0).isfinite():
            raise UsageError(f"training diverged at step {done + 1}: try a lower --rate")
        optimizer.step()
        done += 1
        if checkpoint and time.monotonic() - saved >= checkpoint.every:
            checkpoint.save(done, network, optimizer)
            saved = time.monotonic()
        yield Progress(done, len(batches), loss)
    network.eval()


def _optimizer(weights: dict[str, nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    head = [weight for name, weight in weights.items() if name.startswith("head.")]
    rest = [weight for name, weight in weights.items() if not name.startswith("head.")]
    rates = (head, recipe.rate * recipe.head_boost), (rest, recipe.rate)
    groups = [{"params": group, "peak": rate} for group, rate in rates]
    return torch.optim.AdamW(groups, weight_decay=recipe.decay)


def _batches(unsafe: Tensor, recipe: Recipe) -> list[list[int]]:
    """Each has the whole set's mix of labels. Else a small one's gradient is mostly that mix."""
    random = torch.Generator().manual_seed(recipe.seed)
    places, batches = torch.empty(len(unsafe)), []
    for _ in range(recipe.epochs):
        for side in (unsafe, ~unsafe):
            places[side] = (torch.randperm(int(side.sum()), generator=random) + 0.5) / side.sum()
        order = places.argsort(stable=True)
        batches += [batch.tolist() for batch in torch.split(order, recipe.batch)]
    return batches


def _schedule(done: float) -> float:
    return min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
