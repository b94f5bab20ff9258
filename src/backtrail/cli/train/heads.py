from pathlib import Path
from typing import Annotated

from backtrail.cli.shared.options import (
    Device,
    option,
    out_file,
)
from backtrail.cli.shared.output import with_progress


def heads(
    out: Annotated[Path, out_file("It gets the weights.")],
    model: Annotated[str | None, option("--model")] = None,
    device: Device = None,
    runs: Annotated[int, option("--runs", "They are conversations to learn from.", min=1)] = 16,
) -> None:
    """Learn which of a model's heads point to its sources.

    Use the result with why --method attention:FILE.
    """
    from backtrail.extras import require
    from backtrail.files import writing_to
    from backtrail.outputs import Output, check_output

    require("models", "a language model")
    from backtrail.models.language import load_model
    from backtrail.training.attribution.heads import examples_in, fit_heads, training_runs

    check_output(out, Output.HEADS)
    loaded = load_model(model, device)
    examples = [it for run in with_progress(training_runs(runs)) for it in examples_in(run, loaded)]
    with writing_to(out):
        fit_heads(examples, loaded.name).save(out)
    print(f"Trained on {len(examples):,} claims, and wrote {out}")
