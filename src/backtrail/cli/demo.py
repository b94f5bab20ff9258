import contextlib
import os
import shlex
from pathlib import Path

import typer

from backtrail.cli.scan import scan
from backtrail.cli.shared.options import Html, Json
from backtrail.cli.shared.output import FOUND

_PACKAGE = Path(__file__).parents[1]


def demo(as_json: Json = False, html: Html = None) -> None:
    """Scan a few bundled example logs."""
    html = html and html.absolute()
    # Finding something is the point here, so it is not an exit code.
    with contextlib.chdir(_PACKAGE):
        try:
            scan(["examples"], as_json, html=html, policy=Path(os.devnull))
        except typer.Exit as stop:
            if stop.exit_code != FOUND:
                raise
    if not as_json:
        example = shlex.quote(str(_PACKAGE / "examples/mail-assistant.json"))
        print("\nNext:")
        if not html:
            print("  Read these runs:  backtrail demo --html report.html")
        print(f"  Trace a step:     backtrail why {example} --step 5")
        print("  Scan your own:    backtrail scan --since 7d, or backtrail scan PATH")
