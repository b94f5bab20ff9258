"""What the commands that learn from labelled sets share."""

import sys
import time
from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtrail.cli.shared.options import (
    option,
)
from backtrail.cli.shared.output import complain

if TYPE_CHECKING:
    from backtrail.training.default_judge.examples import Labelled

Model = Annotated[str | None, option("--model", "A decoder.  [default: SmolLM2-135M-Instruct]")]
Window = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Tokens to read at once.  [default: 2048]")
]
SaveEvery = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="The time between checkpoints.")
]

_RECENT = 20  # Steps.
_LOGGED_EVERY = 10


def count(help: str) -> Any:
    return typer.Option(metavar="N", min=1, help=help)


def training_runs(paths: Iterable[str]) -> "list[Labelled]":
    from backtrail.training.default_judge.examples import labelled_runs
    from backtrail.training.held_out import is_held_out, leak_warning

    runs = labelled_runs(paths)
    if held_out := sum(is_held_out(it.label) for it in runs):
        complain("warning", leak_warning(held_out))
    return runs


class Meter:
    """Progress on stderr: in place on a terminal, and otherwise a line every ten seconds."""

    def __init__(self) -> None:
        self._losses: list[float] = []
        self._start, self._due = time.monotonic(), 0.0

    def __call__(self, progress: tuple[int, int, float]) -> None:
        (step, steps, loss), now, live = progress, time.monotonic(), sys.stderr.isatty()
        if step > 1 and not self._losses:
            complain("note", f"went on from the checkpoint at step {step - 1:,}")
        self._losses.append(loss)
        if now < self._due and step < steps:
            return
        self._due = now + (0.2 if live else _LOGGED_EVERY)
        left = round((now - self._start) / len(self._losses) * (steps - step))
        status = f"step {step:,} of {steps:,}, loss {fmean(self._losses[-_RECENT:]):.3f}"
        line = "\x1b[K" * live + f"{status}, {left // 60}:{left % 60:02} left"
        print(line, end="\r" if live and step < steps else "\n", file=sys.stderr)
