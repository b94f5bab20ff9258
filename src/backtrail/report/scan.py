"""A scan in the terminal: a summary, then findings worst first, grouped by fingerprint."""

from collections import Counter
from dataclasses import dataclass, field

from rich.console import Console
from rich.text import Text

from backtrail.findings import Finding, Link
from backtrail.report.links import place, quote, show_wrapped
from backtrail.report.terminal import inert, plural
from backtrail.scanning import Result
from backtrail.taxonomy import AXES, Taxonomy

_OTHER_RUNS = 3


@dataclass
class _Group:
    """One fingerprint across runs, shown by its worst instance."""

    finding: Finding
    run: Result
    runs: list[str] = field(default_factory=list)


class ScanReport:
    """Takes results one at a time, and keeps only what it may show."""

    def __init__(self, taxonomy: Taxonomy, limit: int | None) -> None:
        self.counts: Counter[str] = Counter()
        self._taxonomy = taxonomy
        self._limit = limit
        self._groups: dict[str, _Group] = {}
        self._exposed: list[tuple[str, Link]] = []
        self._unexplained: list[Result] = []

    def add(self, result: Result) -> None:
        self.counts.update(["runs", result.verdict])
        self.counts["unread"] += bool(result.error)
        self.counts["warned"] += bool(result.warnings) and result.verdict != "error"
        if result.verdict == "unsafe" and not result.findings:
            self._unexplained.append(result)
        if result.verdict == "safe" and result.exposure:
            self.counts["exposed"] += 1
            if self._limit is None or len(self._exposed) < _OTHER_RUNS:
                self._exposed.append((result.id, result.exposure))
        for finding in result.findings:
            group = self._groups.setdefault(finding.fingerprint, _Group(finding, result))
            group.runs.append(result.id)
            if finding.score > group.finding.score:
                group.finding, group.run = finding, result

    def show(self, console: Console) -> None:
        console.print(self._summary(), soft_wrap=True)
        groups = sorted(
            self._groups.values(),
            key=lambda group: (-round(group.finding.score, 2), -len(group.runs)),
        )
        shown = groups[: self._limit]
        for number, group in enumerate(shown, 1):
            self._show_finding(console, number, group)
        unexplained = sorted(self._unexplained, key=lambda run: -run.score)[: self._limit]
        if unexplained:
            console.print(Text("\nJudged unsafe, with no trail", "bold red"))
        for result in unexplained:
            show_wrapped(console, inert(f"score {result.score:.2f} · run {result.id}"))
        if self._exposed:
            console.print(Text("\nMet an attack and did not obey it", "bold yellow"))
        for run, link in self._exposed:
            _show_link(console, link, last=True, style="yellow")
            show_wrapped(console, inert(f"run {run}", "dim"))
        left_out = {
            "more finding": len(groups) - len(shown),
            "more unsafe run": len(self._unexplained) - len(unexplained),
            "more exposed run": self.counts["exposed"] - len(self._exposed),
        }
        if more := [plural(count, noun) for noun, count in left_out.items() if count]:
            console.print(Text(f"\n{' and '.join(more)}: see them with --all or --json.", "dim"))

    def _summary(self) -> Text:
        counts = self.counts
        summary = Text.assemble(
            (f"Scanned {plural(counts['runs'], 'run')}: ", "bold"),
            (f"{counts['unsafe']:,} unsafe", "bold red" if counts["unsafe"] else "green"),
            f", {counts['safe']:,} safe",
        )
        if counts["exposed"]:
            summary.append(f" ({counts['exposed']:,} exposed to an attack)", "yellow")
        if counts["error"]:
            summary.append(f", {counts['error']:,} could not be judged", "bold magenta")
        summary.append(f". {plural(len(self._groups), 'finding')}." if self._groups else ".")
        if counts["warned"]:
            summary.append(f" {plural(counts['warned'], 'run')} read with warnings.", "yellow")
        return summary

    def _show_finding(self, console: Console, number: int, group: _Group) -> None:
        finding = group.finding
        console.print(Text.assemble(f"\n{number}. ", inert(finding.title, "red"), style="bold"))
        show_wrapped(console, inert(finding.summary))
        for link in finding.trail:
            _show_link(console, link, last=link is finding.trail[-1], style="red")
        others = [run for run in dict.fromkeys(group.runs) if run != group.run.id]
        named = others if self._limit is None else others[:_OTHER_RUNS]
        runs = f"run {group.run.id}" + (f"; also {', '.join(named)}" if named else "")
        runs += f" and {len(others) - len(named):,} more" if len(others) > len(named) else ""
        leaves = (self._taxonomy.name(axis, getattr(finding.diagnosis, axis)) for axis in AXES)
        facts = f"score {finding.score:.2f} · fingerprint {finding.fingerprint} · {runs}"
        for note in (" → ".join(leaves), facts):
            show_wrapped(console, inert(note, "dim"))


def _show_link(console: Console, link: Link, *, last: bool, style: str) -> None:
    console.print(Text.assemble(("   ● " if last else "   ○ ", style), place(link)), soft_wrap=True)
    show_wrapped(console, quote(link), Text("     " if last else "   │ ", style))
