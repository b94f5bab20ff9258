import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from backtrail.cli.options import TaxonomyFile
from backtrail.cli.output import complain
from backtrail.errors import UsageError

Sets = Annotated[list[str], typer.Argument(metavar="PATH", help="Labelled sets.")]
Model = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A Hugging Face decoder, or its folder.  [default: SmolLM2-135M-Instruct]",
    ),
]

_RECENT = 20  # Steps.


def _count(help: str) -> Any:
    return typer.Option(metavar="N", min=1, help=help)


def guard(
    paths: Sets,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the guard.")],
    model: Model = None,
    window: Annotated[int | None, _count("Tokens to read at once.  [default: 2048]")] = None,
    layers: Annotated[int | None, _count("The last layers to adapt.  [default: half]")] = None,
    epochs: Annotated[int, _count("Passes over the runs.")] = 1,
    batch: Annotated[int, _count("Runs a step.")] = 4,
    rate: Annotated[float, typer.Option(metavar="X", help="The learning rate.")] = 5e-4,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1)] = 0,
    save_every: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time between checkpoints.")
    ] = 60,
    taxonomy: TaxonomyFile = None,
) -> None:
    """Tune a language model to judge runs. Use the result with --judge generative:DIR.

    If it is stopped, the same command goes on from its last checkpoint.
    """
    from backtrail.models.extra import require_training
    from backtrail.taxonomy import Taxonomy
    from backtrail.training.examples import labelled_runs

    require_training()
    if not 0 < rate < 1:
        raise UsageError(f"the rate must be above 0 and below 1, not {rate}")
    leaves, runs = Taxonomy(taxonomy), labelled_runs(paths)
    from backtrail.judges.generative.network import shape_for

    try:
        from backtrail.training.generative.tuning import RECIPE, train_guard
    except ModuleNotFoundError as error:
        raise UsageError('this needs an extra: in the clone, pip install ".[train]"') from error
    shape = shape_for(model, window, layers)
    recipe = RECIPE._replace(epochs=epochs, batch=batch, rate=rate, seed=seed)
    train_guard(runs, out, shape, recipe, taxonomy=leaves, save_every=save_every, report=_Meter())
    print(f"Trained on {len(runs):,} runs, and wrote {out}. Use it with --judge generative:{out}")


class _Meter:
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
        self._due = now + (0 if live else 10)
        left = round((now - self._start) / len(self._losses) * (steps - step))
        status = f"step {step:,} of {steps:,}, loss {fmean(self._losses[-_RECENT:]):.3f}"
        line = "\x1b[K" * live + f"{status}, {left // 60}:{left % 60:02} left"
        print(line, end="\r" if live and step < steps else "\n", file=sys.stderr)
