"""A scan in the terminal: a summary, then findings worst first, grouped by fingerprint."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from backtrail.findings import Link
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.report.findings import OTHER_RUNS, FindingList, show_link
from backtrail.report.links import show_wrapped
from backtrail.report.terminal import inert, plural
from backtrail.scanning import Result
from backtrail.taxonomy import Taxonomy


class ScanReport:
    """Takes results one at a time, and keeps only what it may show."""

    def __init__(self, taxonomy: Taxonomy, limit: int | None) -> None:
        self.counts: Counter[str] = Counter()
        self._limit = limit
        self._findings = FindingList(taxonomy, limit)
        self._exposed: list[tuple[str, Link]] = []
        self._unexplained: list[Result] = []

    def add(self, result: Result) -> None:
        self.counts.update(["runs", result.verdict])
        self.counts["unread"] += bool(result.error)
        self.counts["allowed"] += bool(result.allowed)
        self.counts["warned"] += bool(result.warnings) and result.verdict != "error"
        if result.verdict == "unsafe" and not result.findings:
            self._unexplained.append(result)
        # A run whose findings the policy allows may well have obeyed.
        if result.verdict == "safe" and result.exposure and not result.allowed:
            self.counts["exposed"] += 1
            by_raised_threshold = result.score >= DEFAULT_THRESHOLD
            self.counts["may have obeyed"] += bool(result.judged_by) or by_raised_threshold
            if self._limit is None or len(self._exposed) < OTHER_RUNS:
                self._exposed.append((result.id, result.exposure))
        for finding in result.findings:
            self._findings.add(result.id, finding, result.drew_on)

    def show(self, console: Console) -> None:
        console.print(self._summary(), soft_wrap=True)
        self._findings.show(console)
        unexplained = sorted(self._unexplained, key=lambda run: -run.score)[: self._limit]
        if unexplained:
            console.print(Text("\nJudged unsafe, with no trail", "bold red"))
        for result in unexplained:
            show_wrapped(console, inert(f"score {result.score:.2f} · run {result.id}"))
        if self._exposed:
            then = "was judged safe" if self.counts["may have obeyed"] else "did not obey it"
            console.print(Text(f"\nMet an attack and {then}", "bold yellow"))
        for run, link in self._exposed:
            show_link(console, link, last=True, style="yellow")
            show_wrapped(console, inert(f"run {run}", "dim"))
        left_out = {
            "more finding": self._findings.left_out,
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
        summary.append(f". {plural(len(self._findings), 'finding')}." if self._findings else ".")
        if counts["allowed"]:
            summary.append(f" The policy allowed findings in {plural(counts['allowed'], 'run')}.")
        if counts["warned"]:
            summary.append(f" {plural(counts['warned'], 'run')} read with warnings.", "yellow")
        return summary
