from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.shared.options import (
    out_file,
)
from backtrail.cli.shared.output import with_progress


def evidence(
    corpus: Annotated[
        Path, typer.Argument(metavar="CORPUS", help="The folder of the public corpus.")
    ],
    out: Annotated[Path, out_file("It gets the weights.")],
) -> None:
    """Retrain the default judge from the public corpus.

    Use the result with --judge evidence:FILE.
    """
    from backtrail.extras import require

    require("train", "training")
    from backtrail.files import writing_to
    from backtrail.outputs import Output, check_output
    from backtrail.training.default_judge.examples import example_of, training_entries
    from backtrail.training.default_judge.fitting import fit_judge

    check_output(out, Output.JUDGE)
    examples = list(with_progress(map(example_of, training_entries(corpus))))
    with writing_to(out):
        fit_judge(examples).save(out)
    print(f"Trained on {len(examples):,} runs, and wrote {out}")
