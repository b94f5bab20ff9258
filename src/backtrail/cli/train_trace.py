from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from backtrail.cli.output import with_progress
from backtrail.cli.training import Meter, Sets, count, training_runs
from backtrail.errors import UsageError


def trace(
    paths: Sets,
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
    window: Annotated[int | None, count("Tokens to read at once.  [default: 2048]")] = None,
    queries: Annotated[int, count("The length of the latent state.")] = 16,
    epochs: Annotated[int | None, count("[default: 1; compact: 2]")] = None,
    batch: Annotated[int | None, count("Runs a step.  [default: 4; compact: 64]")] = None,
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
    from backtrail.training.default_judge.examples import labelled
    from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs

    runs = training_runs(paths)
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
    meter = Meter()
    with closing(training):
        for progress in training:
            meter(progress)
    print(f"Trained on {len(runs):,} runs, and wrote {out}. Use it with --judge trace:{out}")
