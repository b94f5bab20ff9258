from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.options import (
    Json,
    Undo,
    option,
)
from backtrail.cli.shared.output import FOUND, TROUBLE, complain, print_json
from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.records.checking import Examined

_MOST_SHOWN = 100


def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            help="A folder of records, a findings file or a coverage ledger.",
            readable=False,  # Otherwise one unreadable path would stop the rest.
        ),
    ],
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that the findings cite, if not their own."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Validate findings and ledgers, and confirm what they cite.

    They may be Backtrail's or Cloudflare's. Exit codes: 0 valid, 1 faults, 2 unreadable.
    """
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
        if as_json:
            fields = {name: getattr(examined, name) for name in examined.__struct_fields__}
            print_json({"path": str(path), "valid": not code, "error": problem, **fields})
        elif not problem:
            _show(path, examined)
    raise typer.Exit(worst)


def suppress(
    fingerprint: Annotated[
        str, typer.Argument(metavar="FINGERPRINT", help="As the gate shows it.")
    ],
    baseline: Annotated[Path, option("--baseline", "Its folder will do.")],
    reason: Annotated[str, option("--reason")] = "",
    until: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="Its last day, as 2030-01-31."),
    ] = None,
    undo: Undo = False,
) -> None:
    """Keep a finding from failing the gate.

    It is still reported. To silence one in scan and guard, use `backtrail allow`.
    """
    from backtrail import audit
    from backtrail.audit.gating.baseline import has_passed, path_of
    from backtrail.text.showing import printable

    is_new = not (path := path_of(baseline)).exists()
    audit.suppress(path, fingerprint, None if undo else reason, until and until.date())
    if is_new:
        complain("note", f"there was no baseline at {path}, so this made one")
    if until and has_passed(until.date()):
        complain("warning", f"{until:%F} has passed, so the finding counts already")
    done = "no longer suppresses" if undo else "now suppresses"
    print(printable(f"{path} {done} {fingerprint}{f' until {until:%F}' if until else ''}."))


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
