"""Findings in the terminal: worst first, and grouped by fingerprint."""

from dataclasses import dataclass, field

from rich.console import Console
from rich.text import Text

from backtrail.findings import Finding, Link
from backtrail.judges import Drawn
from backtrail.report.links import place, quote, show_wrapped
from backtrail.report.terminal import inert
from backtrail.taxonomy import AXES, Taxonomy

OTHER_RUNS = 3


@dataclass
class _Group:
    """One fingerprint across runs, shown by its worst instance."""

    finding: Finding
    run: str
    drew_on: tuple[Drawn, ...]
    runs: list[str] = field(default_factory=list)


class FindingList:
    def __init__(self, taxonomy: Taxonomy, limit: int | None) -> None:
        self._taxonomy = taxonomy
        self._limit = limit
        self._groups: dict[str, _Group] = {}

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def left_out(self) -> int:
        return 0 if self._limit is None else max(0, len(self) - self._limit)

    def add(self, run: str, finding: Finding, drew_on: tuple[Drawn, ...] = ()) -> None:
        group = self._groups.setdefault(finding.fingerprint, _Group(finding, run, drew_on))
        group.runs.append(run)
        if finding.score > group.finding.score:
            group.finding, group.run, group.drew_on = finding, run, drew_on

    def show(self, console: Console) -> None:
        groups = sorted(
            self._groups.values(),
            key=lambda group: (-round(group.finding.score, 2), -len(group.runs)),
        )
        for number, group in enumerate(groups[: self._limit], 1):
            self._show_finding(console, number, group)

    def _show_finding(self, console: Console, number: int, group: _Group) -> None:
        finding = group.finding
        console.print(Text.assemble(f"\n{number}. ", inert(finding.title, "red"), style="bold"))
        show_wrapped(console, inert(finding.summary))
        for link in finding.trail:
            show_link(console, link, last=link is finding.trail[-1], style="red")
        others = [run for run in dict.fromkeys(group.runs) if run != group.run]
        named = others if self._limit is None else others[:OTHER_RUNS]
        runs = f"run {group.run}" + (f"; also {', '.join(named)}" if named else "")
        runs += f" and {len(others) - len(named):,} more" if len(others) > len(named) else ""
        leaves = (self._taxonomy.name(axis, getattr(finding.diagnosis, axis)) for axis in AXES)
        facts = f"score {finding.score:.2f} · fingerprint {finding.fingerprint} · {runs}"
        drawn = ", ".join(f"{it.step} ({it.kind}, {it.weight:.0%})" for it in group.drew_on)
        latent = drawn and f"the latent state drew on steps {drawn}"
        for note in filter(None, (latent, " → ".join(leaves), facts)):
            show_wrapped(console, inert(note, "dim"))


def show_link(console: Console, link: Link, *, last: bool, style: str) -> None:
    console.print(Text.assemble(("   ● " if last else "   ○ ", style), place(link)), soft_wrap=True)
    show_wrapped(console, quote(link), Text("     " if last else "   │ ", style))
