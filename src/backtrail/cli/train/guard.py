from pathlib import Path
from typing import Annotated

from backtrail.cli.shared.options import (
    Seed,
    Sets,
    TaxonomyFile,
    option,
)
from backtrail.cli.train.learning import Meter, Model, SaveEvery, Window, count, training_runs
from backtrail.errors import UsageError


def guard(
    paths: Sets,
    out: Annotated[Path, option("--out")],
    model: Model = None,
    window: Window = None,
    layers: Annotated[int | None, count("The last layers to adapt.  [default: half]")] = None,
    epochs: Annotated[int, option("--epochs", min=1)] = 1,
    batch: Annotated[int, option("--batch", min=1)] = 4,
    rate: Annotated[float, option("--rate")] = 5e-4,
    seed: Seed = 0,
    save_every: SaveEvery = 60,
    taxonomy: TaxonomyFile = None,
) -> None:
    """Tune a language model to judge runs.

    Use the result with --judge generative:DIR. If it is stopped, the same command goes
    on from its last checkpoint.
    """
    from backtrail.extras import require
    from backtrail.taxonomy import Taxonomy

    require("train", "training")
    if not 0 < rate < 1:
        raise UsageError(f"the rate must be above 0 and below 1, not {rate}")
    leaves, runs = Taxonomy(taxonomy), training_runs(paths)
    from backtrail.judges.generative.network import shape_for
    from backtrail.training.generative.tuning import RECIPE, train_guard

    shape = shape_for(model, window, layers)
    recipe = RECIPE._replace(epochs=epochs, batch=batch, rate=rate, seed=seed)
    train_guard(runs, out, shape, recipe, taxonomy=leaves, save_every=save_every, report=Meter())
    print(f"Trained on {len(runs):,} runs, and wrote {out}. Use it with --judge generative:{out}")
