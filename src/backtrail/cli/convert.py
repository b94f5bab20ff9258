import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from backtrail.cli.options import Logs
from backtrail.cli.output import TROUBLE, complain


def convert(
    paths: Logs,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write here, not to stdout.")
    ] = None,
    redact: Annotated[
        Literal["secrets", "pii"] | None,
        typer.Option(help="Mask secrets, or personal data too. Otherwise the copy is exact."),
    ] = None,
) -> None:
    """Rewrite logs of any format as Backtrail's own: JSON Lines, one run a line."""
    from backtrail import converting

    problems = converting.convert(paths, out or sys.stdout.buffer, redact=redact)
    for problem in problems:
        complain("error", problem)
    if problems:
        raise typer.Exit(TROUBLE)
