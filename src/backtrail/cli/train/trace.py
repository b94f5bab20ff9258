from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from backtrail.cli.shared.options import (
    Seed,
    Sets,
    option,
)
from backtrail.cli.shared.output import with_progress
from backtrail.cli.train.learning import Meter, Model, SaveEvery, Window, count, training_runs
from backtrail.errors import UsageError


def trace(
    paths: Sets,
    out: Annotated[Path, option("--out")],
    compact: Annotated[
        bool, typer.Option("--compact", help="The small form, which needs no language model.")
    ] = False,
    model: Model = None,
    compressor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another model, to compress with.")
    ] = None,
    window: Window = None,
    queries: Annotated[int, count("The length of the latent state.")] = 16,
    epochs: Annotated[int | None, option("--epochs", "[default: 1; compact: 2]", min=1)] = None,
    batch: Annotated[int | None, option("--batch", "[default: 4; compact: 64]", min=1)] = None,
    rate: Annotated[float | None, option("--rate", "[default: 2e-4; compact: 3e-3]")] = None,
    seed: Seed = 0,
    save_every: SaveEvery = 60,
) -> None:
    """Train a TRACE judge on labelled runs.

    Use the result with --judge trace:DIR. If it is stopped, the same command goes on from its
    last checkpoint.
    """
    from backtrail.extras import require

    require("train", "training")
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
