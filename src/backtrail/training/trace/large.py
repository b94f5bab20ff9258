"""Training TRACE as published."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from backtrail.errors import UsageError
from backtrail.judges.trace.network import Network
from backtrail.judges.trace.stored import Large
from backtrail.judges.trace.tokens import rendered
from backtrail.models.language import LanguageModel, load_model
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.trace.folder import job_of, train_into
from backtrail.training.trace.loop import Recipe, Task, Training

# The published rate of 1e-5 is for thousands of runs and billions of weights.
RECIPE = Recipe(epochs=1, batch=4, rate=2e-4, head_boost=10)
WINDOW = 2048


def train_large(
    runs: Sequence[Labelled],
    out: Path,
    recipe: Recipe = RECIPE,
    *,
    model: str | None = None,
    compressor: str | None = None,
    queries: int = 16,
    window: int | None = None,
    save_every: float = 60,
) -> Training:
    device = str(Accelerator().device)
    models = load_model(model, device), load_model(compressor or model, device)
    reading, compressing = map(_findable, models)
    shape = Large(reading, compressing, _window(models, queries, window), queries)
    torch.manual_seed(recipe.seed)
    task = one_by_one(Network(shape, *models), runs, models[0])
    return train_into(out, shape, task, recipe, job_of(shape, runs, recipe), save_every)


def one_by_one(network: nn.Module, runs: Sequence[Labelled], model: LanguageModel) -> Task:
    """A batch's runs go through in turn, so that none is padded and only one is in memory."""

    def losses(batch: list[int]) -> Iterator[Tensor]:
        for run, label in (runs[index] for index in batch):
            logit = network(rendered(run, model).ids)
            target = torch.full_like(logit, bool(label.unsafe))
            yield binary_cross_entropy_with_logits(logit, target) / len(batch)

    return Task(network, losses, [bool(label.unsafe) for _, label in runs])


def _findable(model: LanguageModel) -> str:
    """A name that holds in any working directory."""
    folder = Path(model.name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model.name


def _window(models: Sequence[LanguageModel], queries: int, wanted: int | None) -> int:
    # The compressor reads a window between the state so far and its queries.
    room = min((model.context - 2 * queries for model in models if model.context), default=None)
    if room is not None and (wanted or 1) > room:
        raise UsageError(f"beside {queries} queries, the model has room for {max(room, 0)} tokens")
    return wanted or min(WINDOW, room or WINDOW)
