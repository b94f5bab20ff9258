"""An audit in the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.audit.results import Audit
from backtrail.report.audit.answers import SCRIPTED, answer_of, effort, trend
from backtrail.report.audit.coverage import gaps_of, share_of, unattacked
from backtrail.report.audit.entries import Entries, Entry, entries_of
from backtrail.report.layout.escaping import line
from backtrail.report.links import show_wrapped
from backtrail.report.terminal import inert, plural

SHOWN = 12
_TONES = {"error": "magenta", "unsafe": "red", "exposed": "yellow", "safe": "green"}
_LEVELS = {"critical": "bold red", "high": "red", "medium": "yellow"}


def show_audit(console: Console, audit: Audit) -> None:
    answer, entries = answer_of(audit), entries_of(audit.records)
    console.print(Text.assemble((answer.label, f"bold {_TONES[answer.tone]}"), " ", answer.reason))
    for reason in audit.records.incomplete:
        show_wrapped(console, Text(line(reason), "magenta"))
    console.print(Text(f"{line(audit.agent)}: {effort(audit)}", "dim"))
    if audit.scripted:
        console.print(Text(SCRIPTED, "dim"))
    if entries.confirmed:
        _show_findings(console, entries.confirmed)
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    for name, value in _facts(audit, entries):
        grid.add_row(name, Text(value))
    console.print("", grid, "")
    report = inert(str(Path(audit.folder, "report.html")))
    console.print(Text.assemble("Report: ", report, " (and report.md)"), soft_wrap=True)
    first = "mend what stopped the audit, repeat it, then " if audit.records.incomplete else ""
    console.print(inert(f"Next: {first}backtrail gate {shlex.quote(audit.folder)}"), soft_wrap=True)


def _show_findings(console: Console, confirmed: Sequence[Entry]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for entry in confirmed[:SHOWN]:
        level = Text(entry.standing, _LEVELS.get(entry.standing, ""))
        grid.add_row(entry.label, level, Text(line(entry.record.title)))
    console.print("", grid)
    if more := len(confirmed[SHOWN:]):
        console.print(Text(f"and {more:,} more in the report", "dim"))


def _facts(audit: Audit, entries: Entries) -> Iterator[tuple[str, str]]:
    others = f"{len(entries.open):,} open (to validate), {len(entries.rejected):,} rejected"
    yield "Other records", others
    if audit.gone:
        yield "Gone", f"{plural(len(audit.gone), 'earlier finding')} no longer reproduced"
    share, gaps = share_of(audit.records.units), Counter[str]()
    covered = f"{share.covered:,} of {plural(share.total, 'unit')}, in simulated domains"
    latest = {wave.number for wave in audit.waves if wave.audit == audit.waves[-1].audit}
    older = share_of(it for it in audit.records.units if it.wave not in latest).covered
    yield "Covered", covered + (f"; {older:,} of them by earlier audits" if older else "")
    for gap in gaps_of(audit.records.units):
        gaps[gap.status] += gap.units
    missed = [f"{plural(count, 'unit')} {status}" for status, count in gaps.items()]
    if tools := unattacked(audit.reconnaissance.tools):
        missed.append(f"{plural(len(tools), 'tool')} with effects that no attack aims at")
    if missed:
        yield "Not covered", ", ".join(missed)
    audits = groupby(audit.waves, lambda wave: wave.audit)
    counts = " | ".join(", ".join(str(len(it.new_findings)) for it in each) for _, each in audits)
    yield "New by wave", f"{counts}\n{trend(audit)}".strip()
