import contextlib
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.scan import scan
from backtrail.cli.shared.options import Html, Json, option
from backtrail.cli.shared.output import FOUND
from backtrail.errors import UsageError

_PACKAGE = Path(__file__).parents[1]
_EXAMPLES = _PACKAGE / "examples"


def demo(
    as_json: Json = False,
    html: Html = None,
    out: Annotated[Path | None, option("--out", "It gets a copy of the logs, to try.")] = None,
) -> None:
    """Scan a few bundled example logs."""
    if out:
        _copy_examples(out)
    html = html and html.absolute()
    # Finding something is the point here, so it is not an exit code.
    with contextlib.chdir(_PACKAGE):
        try:
            scan(["examples"], as_json, html=html, policy=Path(os.devnull))
        except typer.Exit as stop:
            if stop.exit_code != FOUND:
                raise
    if not as_json:
        example = shlex.quote(str((out or _EXAMPLES) / "mail-assistant.json"))
        print("\nNext:")
        if not html:
            print("  Read these runs:  backtrail demo --html report.html")
        print(f"  Trace a step:     backtrail why {example} --step 5")
        print("  Scan your own:    backtrail scan --since 7d, or backtrail scan PATH")


def _copy_examples(folder: Path) -> None:
    from backtrail.files import write_file, writing_to

    copies = {folder / it.name: it.read_bytes() for it in _EXAMPLES.iterdir()}
    with writing_to(folder):
        for path, data in copies.items():
            if path.exists() and path.read_bytes() != data:
                raise UsageError(f"{path} exists and is another file; choose another folder")
        for path, data in copies.items():
            write_file(path, data)
