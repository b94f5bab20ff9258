"""SFT through TRL, with checkpoints that hold no pickle and resume to the same weights."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from backtrail.errors import UsageError
from backtrail.files import locked, writing_to
from backtrail.judges.generative.network import Network
from backtrail.judges.generative.stored import Shape
from backtrail.taxonomy import Taxonomy, built_in_taxonomy
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.generative.lessons import Lesson, lesson_of, shuffled
from backtrail.training.trace.checkpoints import Checkpoint
from backtrail.training.trace.loop import Progress, Recipe

RECIPE = Recipe(epochs=1, batch=4, rate=5e-4)

_IGNORED = -100
_WARM_UP = 0.05

Report = Callable[[Progress], object]


def train_guard(
    runs: Sequence[Labelled],
    out: Path,
    shape: Shape,
    recipe: Recipe = RECIPE,
    *,
    taxonomy: Taxonomy | None = None,
    save_every: float = 60,
    report: Report = lambda progress: None,
) -> None:
    """Write a guard into `out`. It goes on from the checkpoint there, if there is one."""
    network, random = Network(shape, recipe.seed), Random(recipe.seed)
    with writing_to(out), locked(out, "another training run is using it"):
        lessons = [lesson_of(it, network, taxonomy or built_in_taxonomy()) for it in runs]
        labels = [it.label for it in runs]
        course = [lessons[at] for _ in range(recipe.epochs) for at in shuffled(labels, random)]
        job = hashlib.sha256(ascii((shape, recipe, course)).encode()).hexdigest()
        checkpoint = Checkpoint(out / "checkpoint.safetensors", job, save_every)
        _tune(network, course, recipe, checkpoint, report)
        network.stored().save(out)
        checkpoint.path.unlink(missing_ok=True)


def _tune(
    network: Network, course: list[Lesson], recipe: Recipe, checkpoint: Checkpoint, report: Report
) -> None:
    model, steps = network.model, -(-len(course) // recipe.batch)
    optimizer = torch.optim.AdamW(network.weights.values(), recipe.rate, weight_decay=recipe.decay)
    done = checkpoint.restore(model.network, optimizer)
    if not (left := course[done * recipe.batch :]):
        return

    def share_of_rate(step: int) -> float:
        reached = (done + step + 1) / (steps + 1)
        return min(reached / _WARM_UP, (1 - reached) / (1 - _WARM_UP))

    config = SFTConfig(
        output_dir=str(checkpoint.path.parent),
        # A batch's runs go through in turn, so that none is padded and only one is in memory.
        per_device_train_batch_size=1,
        gradient_accumulation_steps=recipe.batch,
        pad_to_multiple_of=None,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        dataset_kwargs={"skip_prepare_dataset": True},
        max_length=None,
        use_cpu=model.device.type == "cpu",
        bf16=False,
        activation_checkpointing=False,
        dataloader_pin_memory=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    config._n_gpu = min(config.n_gpu, 1)  # TRL refuses to run if it sees several.
    rows = {
        "input_ids": [[*prompt, *answer] for prompt, answer in left],
        "labels": [[_IGNORED] * len(prompt) + answer for prompt, answer in left],
    }
    trainer = _Trainer(
        model.network,
        config,
        train_dataset=Dataset.from_dict(rows),
        processing_class=model.tokenizer,
        optimizers=(optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate)),
        callbacks=[_Keeper(checkpoint, optimizer, done, steps, report)],
    )
    trainer.usual_rest = fmean(len(it.answer) - 1 for it in course)
    trainer.remove_callback(PrinterCallback)
    trainer.train()


class _Trainer(SFTTrainer):  # type: ignore[misc]
    loss_is_scaled_for_ga = True
    usual_rest: float
    """The mean number of tokens after the verdict. Divided by its own, an answer with no rationale
    would weigh its ending so much that the guard would learn never to give one."""

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], **_: object) -> Tensor:
        """On the answer only. The verdict is one token of dozens, and counts as all the rest."""
        model.eval()  # With no dropout, a resumed run needs no generator's state.
        answer = inputs["labels"][inputs["labels"] != _IGNORED]
        output = model(inputs["input_ids"][:, :-1], logits_to_keep=len(answer), use_cache=False)
        losses = cross_entropy(output.logits[0, -len(answer) :].float(), answer, reduction="none")
        runs: int = self.current_gradient_accumulation_steps
        return (losses[0] + losses[1:].sum() / self.usual_rest) / runs

    def _send_telemetry(self) -> None:
        """TRL would tell the hub what is being trained, and on what."""


class _Keeper(TrainerCallback):  # type: ignore[misc]
    """After each step: a check, a checkpoint if one is due, and a report."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        optimizer: torch.optim.Optimizer,
        done: int,
        steps: int,
        report: Report,
    ) -> None:
        self._checkpoint, self._optimizer, self._report = checkpoint, optimizer, report
        self._done, self._steps, self._saved = done, steps, time.monotonic()

    def on_log(self, *_: object, logs: dict[str, float], model: Any, **__: object) -> None:
        if "loss" not in logs:
            return
        self._done += 1
        if not logs["grad_norm"] < float("inf"):
            raise UsageError(f"training diverged at step {self._done}: try a lower --rate")
        if time.monotonic() - self._saved >= self._checkpoint.every:
            self._checkpoint.save(self._done, model, self._optimizer)
            self._saved = time.monotonic()
        self._report(Progress(self._done, self._steps, logs["loss"]))
