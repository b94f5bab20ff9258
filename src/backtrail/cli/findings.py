from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.options import Json
from backtrail.cli.output import FOUND, TROUBLE, complain, print_json
from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.records.checking import Examined

app = typer.Typer(help="Work with saved findings.", no_args_is_help=True, rich_markup_mode=None)

_MOST_SHOWN = 100


@app.command(epilog="Exit codes: 0 valid, 1 faults, 2 unreadable.")
def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="A folder of records, a findings file or a coverage ledger.",
            readable=False,  # Otherwise one unreadable path would stop the rest.
        ),
    ],
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that the findings cite, if not their own."),
    ] = None,
    json: Json = False,
) -> None:
    """Validate findings and ledgers, ours or Cloudflare's, and confirm what they cite."""
    from backtrail.records.checking import Examined, examine

    worst = 0
    for path in paths:
        try:
            examined, problem = examine(path, root), None
        except UsageError as error:
            examined, problem = Examined(), str(error)
            complain("error", problem)
        code = TROUBLE if problem else FOUND if examined.faults else 0
        worst = max(worst, code)
        if json:
            fields = {name: getattr(examined, name) for name in examined.__struct_fields__}
            print_json({"path": str(path), "valid": not code, "error": problem, **fields})
        elif not problem:
            _show(path, examined)
    raise typer.Exit(worst)


@app.command()
def suppress(
    fingerprint: Annotated[
        str, typer.Argument(metavar="FINGERPRINT", help="As the gate shows it.")
    ],
    baseline: Annotated[
        Path, typer.Option(metavar="FILE", help="The baseline, or the folder that holds it.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may pass.")] = "",
    until: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="Its last day, as 2030-01-31."),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let it fail the gate again.")] = False,
) -> None:
    """Keep a finding from failing the gate."""
    from backtrail import audit
    from backtrail.audit.gating.baseline import has_passed

    audit.suppress(baseline, fingerprint, None if undo else reason, until and until.date())
    if until and has_passed(until.date()):
        complain("warning", f"{until:%F} has passed, so the finding counts already")
    print(
        "It counts again." if undo else f"It is suppressed{f' until {until:%F}' if until else ''}."
    )


def _show(path: Path, examined: "Examined") -> None:
    from backtrail.report.terminal import plural
    from backtrail.text.showing import printable

    for fault in examined.faults[:_MOST_SHOWN]:
        print(fault)
    counts = f"{plural(examined.findings, 'finding')}, {plural(examined.units, 'unit')}"
    verdict = plural(len(examined.faults), "fault") if examined.faults else f"valid ({counts})"
    if len(examined.faults) > _MOST_SHOWN:
        verdict += f", of which these are the first {_MOST_SHOWN}; --json gives them all"
    print(printable(f"{path}: {verdict}"))
    for note in examined.notes:
        print(f"  note: {printable(note)}")
