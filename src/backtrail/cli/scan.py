import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.options import (
    Budget,
    Everything,
    Html,
    Json,
    JudgeName,
    LogsOrLocal,
    PolicyFile,
    Ray,
    Redact,
    Since,
    TaxonomyFile,
    Threshold,
    Workers,
    option,
)
from backtrail.cli.shared.output import (
    FOUND,
    TROUBLE,
    RunComplaints,
    complain,
    print_json,
    with_cost,
    with_progress,
)

if TYPE_CHECKING:
    from backtrail.records.types import Records
    from backtrail.scanning import Pipeline, Scanned, Scanner
    from backtrail.scanning.scanner import Outcome

_RECORDS = "Records"
_FINDINGS_SHOWN = 10
_SKIPPED = {
    "no log": ("file", "with no agent log in a known format"),
    "old": ("file", "last written before --since"),
    "copy": ("log", "with nothing that another does not hold"),
    "no agent": ("trace", "in which no agent took part"),
}


def scan(
    paths: LogsOrLocal = None,
    as_json: Json = False,
    everything: Everything = False,
    html: Html = None,
    since: Since = None,
    out: Annotated[
        Path | None,
        option(
            "--out",
            "It gets results and records, for `gate`. A later scan judges only what has changed.",
            rich_help_panel=_RECORDS,
        ),
    ] = None,
    validator: Annotated[
        str | None,
        typer.Option(
            metavar="chat:MODEL[@URL]",
            help="Have this model confirm or reject the records.",
            rich_help_panel=_RECORDS,
        ),
    ] = None,
    validator_timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            help="How long to wait for each of its answers.",
            rich_help_panel=_RECORDS,
        ),
    ] = 120,
    marks: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Confirm or reject the records by a report's marks.",
            rich_help_panel=_RECORDS,
        ),
    ] = None,
    policy: PolicyFile = None,
    threshold: Threshold = None,
    judge: JudgeName = "evidence",
    budget: Budget = None,
    redact: Redact = "secrets",
    taxonomy: TaxonomyFile = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Say which runs were unsafe, why, and where it began."""
    from backtrail import formats
    from backtrail.parallel.workers import collect_garbage_rarely
    from backtrail.policy import load_policy, with_budget
    from backtrail.report.scan import ScanReport
    from backtrail.report.terminal import console, plural
    from backtrail.scanning import Pipeline, Review, Scanner

    collect_garbage_rarely()
    settings = with_budget(load_policy(policy), budget, judge)
    scanner = Scanner(judge, threshold, taxonomy, redact, html is not None, settings)
    page = None
    if html:
        from backtrail.report.page import Page

        page = Page(html, scanner.taxonomy, scanner.threshold)
    review = Review(validator, marks, validator_timeout, complain)
    pipeline, start = Pipeline(scanner, workers, ray, out, review), formats.start_of(since)
    report = ScanReport(scanner.taxonomy, None if everything else _FINDINGS_SHOWN)
    locations = [] if paths else formats.local_logs()
    for agent, folder, files in locations:
        found = plural(len(files), "file") if files else "nothing"
        complain("note", f"looked for {agent} logs in {folder}: {found}")
    outcomes = pipeline.scan_files(paths or [f for at in locations for f in at.files], start)
    is_any_read = False
    stdout = sys.stdout  # Ray, or a third party's reader, may print too.
    with with_cost(pipeline), contextlib.closing(outcomes), contextlib.redirect_stdout(sys.stderr):
        for scanned in with_progress(_with_complaints(outcomes, scanner, everything)):
            report.add(result := scanned.result)
            is_any_read |= result.steps > 0
            if page:
                page.add(result, scanned.transcript, scanned.cases)
            if as_json:
                print_json(result, stdout)
    _say_what_was_not_judged(pipeline, everything)
    pipeline.require_logs(paths or ["the usual places; give a PATH, or try `backtrail demo`"])
    if html and html.is_file() and not is_any_read:
        complain("note", f"no run could be read, so {html} is as it was")
    elif page:
        page.write()
        short = f", without the transcripts of {plural(page.left_out, 'safe run')}"
        complain("note", f"wrote {html}{short if page.left_out else ''}")
    if not as_json:
        report.show(console())
    if records := pipeline.records:
        _say_what_was_recorded(records, out)
    trouble = report.counts["unread"] or (records and records.incomplete)
    if trouble or report.counts["unsafe"]:
        raise typer.Exit(TROUBLE if trouble else FOUND)


def _with_complaints(
    outcomes: Iterator["Outcome"], scanner: "Scanner", everything: bool
) -> Iterator["Scanned"]:
    from backtrail.formats import Skipped

    complaints = RunComplaints(everything)
    for outcome in outcomes:
        if isinstance(outcome, Skipped):
            if everything and outcome.why != "no agent":
                complain("note", f"skipped {scanner.masker.mask_name(outcome.source)}")
            continue
        yield outcome
        complaints.add(outcome.result)
    complaints.finish()


def _say_what_was_recorded(records: "Records", out: Path | None) -> None:
    verdicts = [record.verdict for record in records.findings]
    counts = (
        f"{verdicts.count('confirmed'):,} confirmed, {verdicts.count('rejected'):,} rejected, "
        f"{verdicts.count('needs_validation'):,} awaiting validation"
    )
    complain("note", f"records in {out}: {counts}{'; incomplete' if records.incomplete else ''}")


def _say_what_was_not_judged(pipeline: "Pipeline", everything: bool) -> None:
    from backtrail.report.terminal import plural

    for why, count in pipeline.skipped.items():
        noun, reason = _SKIPPED[why]
        hint = "" if everything or why == "no agent" else " (--all)"
        complain("note", f"skipped {plural(count, noun)} {reason}{hint}")
    if pipeline.reused:
        unchanged = f"{pipeline.reused:,} of {plural(pipeline.runs, 'run')}"
        complain("note", f"reused the saved results of {unchanged}")
