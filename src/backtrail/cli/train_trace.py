import sys
import time
from collections import deque
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtrail.cli.output import complain, with_progress
from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.training.trace.loop import Training

_LOGGED_EVERY = 10.0


def _number(help: str) -> Any:
    return typer.Option(metavar="N", min=1, help=help)


def trace(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Labelled sets.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the judge.")],
    compact: Annotated[
        bool, typer.Option("--compact", help="The small form, which needs no language model.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A Hugging Face decoder, or its folder.  [default: SmolLM2-135M-Instruct]",
        ),
    ] = None,
    compressor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another one, to compress with.")
    ] = None,
    window: Annotated[int | None, _number("Tokens to read at once.  [default: 2048]")] = None,
    queries: Annotated[int, _number("The length of the latent state.")] = 16,
    epochs: Annotated[int | None, _number("[default: 1; compact: 2]")] = None,
    batch: Annotated[int | None, _number("Runs a step.  [default: 4; compact: 64]")] = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="X", help="The learning rate.  [default: 2e-4; compact: 3e-3]"),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32)] = 0,
    save_every: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The time between checkpoints.")
    ] = 60,
) -> None:
    """Train a TRACE judge. Use the result with --judge trace:DIR.

    If it is stopped, the same command goes on from its last checkpoint.
    """
    from backtrail.models.extra import require_training

    require_training()
    if compact and (model or compressor or window):
        raise UsageError("--compact has no language model, so no --model, --compressor or --window")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"the rate must be above 0 and below 1, not {rate}")
    from backtrail.training.examples import labelled, labelled_runs
    from backtrail.training.pairs import command_pairs, scenario_pairs

    runs = labelled_runs(paths)
    given = {"epochs": epochs, "batch": batch, "rate": rate, "seed": seed}
    changes: dict[str, Any] = {name: it for name, it in given.items() if it is not None}
    from backtrail.training.trace import compact as small
    from backtrail.training.trace import large

    if compact:
        pairs = map(labelled, (*scenario_pairs(), *command_pairs()))
        training = small.train_compact(
            with_progress([*runs, *pairs]),
            out,
            small.RECIPE._replace(**changes),
            queries=queries,
            save_every=save_every,
        )
    else:
        training = large.train_large(
            runs,
            out,
            large.RECIPE._replace(**changes),
            model=model,
            compressor=compressor,
            queries=queries,
            window=window,
            save_every=save_every,
        )
    with closing(training):
        _follow(training)
    print(f"Trained on {len(runs):,} runs, and wrote {out}. Use it with --judge trace:{out}")


def _follow(training: "Training") -> None:
    live, start, due = sys.stderr.isatty(), time.monotonic(), 0.0
    recent: deque[float] = deque(maxlen=20)
    for done, (step, steps, loss) in enumerate(training, 1):
        if done == 1 and step > 1:
            complain("note", f"went on from the checkpoint at step {step - 1:,}")
        recent.append(loss)
        if (now := time.monotonic()) >= due or step == steps:
            due = now + (0.2 if live else _LOGGED_EVERY)
            minutes, seconds = divmod(round((now - start) / done * (steps - step)), 60)
            status = f"step {step:,} of {steps:,}, loss {sum(recent) / len(recent):.3f}"
            erase, end = ("\x1b[K", "\r") if live and step < steps else ("\x1b[K" * live, "\n")
            print(f"{erase}{status}, {minutes}:{seconds:02} left", end=end, file=sys.stderr)
