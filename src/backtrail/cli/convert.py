import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from backtrail.cli.shared.options import (
    Logs,
    option,
    out_file,
)
from backtrail.cli.shared.output import TROUBLE, complain


def convert(
    paths: Logs,
    out: Annotated[Path | None, out_file("[default: standard output]")] = None,
    redact: Annotated[
        Literal["secrets", "pii"] | None, option("--redact", "Without it, the copy is exact.")
    ] = None,
) -> None:
    """Rewrite logs of any format as JSON Lines, one run a line."""
    from backtrail import converting

    problems = converting.convert(paths, out or sys.stdout.buffer, redact=redact)
    for problem in problems:
        complain("error", problem)
    if problems:
        raise typer.Exit(TROUBLE)
