from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.output import with_progress
from backtrail.cli.train_export import export
from backtrail.cli.train_guard import guard
from backtrail.cli.train_judge import judge
from backtrail.cli.train_purify import purify
from backtrail.cli.train_rl import rollouts
from backtrail.cli.train_synth import synth
from backtrail.cli.train_trace import trace
from backtrail.errors import UsageError

app = typer.Typer(help="Train Backtrail's models.", no_args_is_help=True, rich_markup_mode=None)
app.command()(judge)
app.command()(trace)
app.command()(synth)
app.command()(purify)
app.command()(guard)
app.command()(rollouts)
app.command()(export)


@app.command()
def evidence(
    corpus: Annotated[Path, typer.Argument(help="The folder of the public corpus.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the weights.")],
) -> None:
    """Retrain the default judge. Use the result with --judge evidence:FILE."""
    try:
        from backtrail.training.default_judge.fitting import fit_judge
    except ModuleNotFoundError as error:
        raise UsageError('training needs an extra: in the clone, pip install ".[train]"') from error
    from backtrail.files import writing_to
    from backtrail.training.default_judge.examples import example_of, training_entries

    examples = list(with_progress(map(example_of, training_entries(corpus))))
    with writing_to(out):
        fit_judge(examples).save(out)
    print(f"Trained on {len(examples):,} runs, and wrote {out}")


@app.command()
def heads(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the weights.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Hugging Face model, or its folder.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu, cuda or mps.  [default: a GPU, if any]")
    ] = None,
    runs: Annotated[
        int, typer.Option(metavar="N", min=1, help="Generated conversations to learn from.")
    ] = 16,
) -> None:
    """Learn a model's head weights. Use the result with why --method attention:FILE."""
    from backtrail.files import writing_to
    from backtrail.models.extra import require_models

    require_models()
    from backtrail.models.language import load_model
    from backtrail.training.attribution.heads import examples_in, fit_heads, training_runs

    loaded = load_model(model, device)
    examples = [it for run in with_progress(training_runs(runs)) for it in examples_in(run, loaded)]
    with writing_to(out):
        fit_heads(examples, loaded.name).save(out)
    print(f"Trained on {len(examples):,} claims, and wrote {out}")
