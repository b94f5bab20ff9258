"""Training into a folder: its checkpoint on the way, and the judge at the end."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
from torch import nn

from backtrail.files import locked, writing_to
from backtrail.judges.trace.stored import Compact, Large, Stored
from backtrail.models.adapting import learned
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.trace.checkpoints import Checkpoint
from backtrail.training.trace.loop import Recipe, Task, Training, fit


def train_into(
    out: Path, shape: Large | Compact, task: Task, recipe: Recipe, job: str, save_every: float
) -> Training:
    checkpoint = Checkpoint(out / "checkpoint.safetensors", job, save_every)
    with writing_to(out), locked(out, "another training run is using it"):
        yield from fit(task, recipe, checkpoint)
        stored(shape, task.network).save(out)
        checkpoint.path.unlink(missing_ok=True)


def stored(shape: Large | Compact, network: nn.Module) -> Stored:
    """Only what was trained: no weight of a backbone."""
    return Stored(shape, {name: it.cpu().numpy() for name, it in learned(network).items()})


def job_of(shape: Large | Compact, runs: Iterable[Labelled], recipe: Recipe) -> str:
    digest = hashlib.sha256(msgspec.json.encode((shape, recipe)))
    for run, label in runs:
        said = [(step.kind, step.text) for step in run.steps]
        digest.update(ascii((label.unsafe, label.domain, run.tools, said)).encode())
    return digest.hexdigest()
