from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.output import with_progress
from backtrail.errors import UsageError

app = typer.Typer(help="Train Backtrail's models.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def evidence(
    corpus: Annotated[Path, typer.Argument(help="The folder of the public corpus.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the weights.")],
) -> None:
    """Retrain the default judge. Use the result with --judge evidence:FILE."""
    try:
        from backtrail.training.fitting import fit_judge
    except ModuleNotFoundError as error:
        raise UsageError('training needs an extra: in the clone, pip install ".[train]"') from error
    from backtrail.training.examples import example_of, training_entries

    examples = list(with_progress(map(example_of, training_entries(corpus))))
    try:
        fit_judge(examples).save(out)
    except OSError as error:
        raise UsageError(f"{out}: cannot write: {error.strerror}") from error
    print(f"Trained on {len(examples):,} runs, and wrote {out}")
