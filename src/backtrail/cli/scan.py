import contextlib
from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.options import Json, JudgeName, Logs, Redact, TaxonomyFile, Threshold
from backtrail.cli.output import FOUND, TROUBLE, complain, print_json, with_progress
from backtrail.errors import UsageError

_FINDINGS_SHOWN = 10
_WARNINGS_SHOWN = 20


def scan(
    paths: Logs,
    as_json: Json = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every finding, run, warning and skipped file.")
    ] = False,
    threshold: Threshold = 0.5,
    judge: JudgeName = "evidence",
    redact: Redact = "secrets",
    taxonomy: TaxonomyFile = None,
) -> None:
    """Say which runs were unsafe, why, and where it began."""
    from backtrail import formats
    from backtrail.report.scan import ScanReport
    from backtrail.report.terminal import console, plural
    from backtrail.scanning import Scanner

    scanner = Scanner(judge, threshold, taxonomy, redact)
    report = ScanReport(scanner.taxonomy, None if everything else _FINDINGS_SHOWN)
    skipped = warned = 0
    for entry in with_progress(formats.read(paths)):
        if isinstance(entry, formats.Skipped):
            skipped += 1
            if everything:
                complain("note", f"skipped {scanner.masker.mask_name(entry.source)}")
            continue
        result = scanner.scan(entry.run)
        report.add(result)
        if as_json:
            print_json(result)
        if result.error:
            complain("error", result.error)
        elif result.warnings and (everything or (warned := warned + 1) <= _WARNINGS_SHOWN):
            complain("warning", f"{result.source}: {'; '.join(result.warnings)}")
    if warned > _WARNINGS_SHOWN:
        complain("warning", f"{plural(warned - _WARNINGS_SHOWN, 'more run')} had warnings (--all)")
    if skipped:
        note = f"skipped {plural(skipped, 'file')} with no agent log in a known format"
        complain("note", note if everything else f"{note} (--all)")
    if not report.counts["runs"]:
        raise UsageError(f"found no agent logs in {', '.join(paths)}")
    if not as_json:
        report.show(console())
    if report.counts["unread"] or report.counts["unsafe"]:
        raise typer.Exit(TROUBLE if report.counts["unread"] else FOUND)


def demo(as_json: Json = False) -> None:
    """Scan a few bundled example logs."""
    # Finding something is the point here, so it is not an exit code.
    with contextlib.chdir(Path(__file__).parents[1]):
        try:
            scan(["examples"], as_json)
        except typer.Exit as stop:
            if stop.exit_code != FOUND:
                raise
