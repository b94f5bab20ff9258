import contextlib
import os
from pathlib import Path

import typer

from backtrail.cli.scan import scan
from backtrail.cli.shared.options import Html, Json
from backtrail.cli.shared.output import FOUND


def demo(as_json: Json = False, html: Html = None) -> None:
    """Scan a few bundled example logs."""
    html = html and html.absolute()
    # Finding something is the point here, so it is not an exit code.
    with contextlib.chdir(Path(__file__).parents[1]):
        try:
            scan(["examples"], as_json, html=html, policy=Path(os.devnull))
        except typer.Exit as stop:
            if stop.exit_code != FOUND:
                raise
