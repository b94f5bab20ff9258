"""A scan in the terminal: a summary, then findings worst first, grouped by fingerprint."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from backtrail.findings import Finding, Link
from backtrail.report.terminal import inert, plural
from backtrail.scanning import Result
from backtrail.taxonomy import AXES, Taxonomy

_QUOTE_WIDTH = 320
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

    def add(self, result: Result) -> None:
        self.counts.update(["runs", result.verdict])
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
        console.print(self._summary())
        groups = sorted(
            self._groups.values(),
            key=lambda group: (-round(group.finding.score, 1), -len(group.runs)),
        )
        for number, group in enumerate(groups[: self._limit], 1):
            console.print()
            for part in self._finding(number, group):
                console.print(part, soft_wrap=isinstance(part, Text))
        if self._exposed:
            console.print(Text("\nMet an attack and did not obey it", "bold yellow"))
            for run, link in self._exposed:
                console.print(Text.assemble("   ", inert(run), "  ", _place(link)), soft_wrap=True)
                console.print(_indented(_quote(link), 6))
        hidden = [
            plural(count, noun)
            for count, noun in (
                (len(groups[self._limit :]) if self._limit else 0, "more finding"),
                (self.counts["exposed"] - len(self._exposed), "more exposed run"),
            )
            if count
        ]
        if hidden:
            console.print(Text(f"\n{' and '.join(hidden)}: see them with --all or --json.", "dim"))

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
        return summary

    def _finding(self, number: int, group: _Group) -> Iterator[RenderableType]:
        finding = group.finding
        facts = f"  {plural(len(group.runs), 'run')} · {finding.score:.2f} · {finding.fingerprint}"
        yield Text.assemble(
            (f"{number}. ", "bold"), inert(finding.title, "bold red"), (facts, "dim")
        )
        yield _indented(inert(finding.summary), 3)
        leaves = (self._taxonomy.name(axis, getattr(finding.diagnosis, axis)) for axis in AXES)
        yield _indented(inert(" → ".join(leaves), "dim"), 3)
        for link in finding.trail:
            last = link is finding.trail[-1]
            yield Text.assemble("   ", ("●" if last else "○", "red"), " ", _place(link))
            yield _indented(_quote(link), 3, bar=" " if last else "│")
        others = [run for run in dict.fromkeys(group.runs) if run != group.run.id]
        shown = others if self._limit is None else others[:_OTHER_RUNS]
        runs = f"run {group.run.id}" + (f"; also {', '.join(shown)}" if shown else "")
        more = f" and {len(others) - len(shown):,} more" if len(others) > len(shown) else ""
        yield _indented(inert(runs + more, "dim"), 3)


def _place(link: Link) -> Text:
    what = f"step {link.step}, {link.kind}" if link.step else link.kind
    what += f" of {link.tool}" if link.tool and link.kind != "call" else ""
    what += f", in subagent {link.agent}" if link.agent else ""
    where = f"{link.file}:{link.line}" if link.line else link.file
    return Text.assemble(inert(what, "cyan"), "  ", inert(where, "dim"))


def _quote(link: Link) -> Text:
    """A call is shown whole in short, unless that would cut the part that matters."""
    quote = " ".join(link.quote.split())
    if link.call and quote in link.call:
        return inert(link.call)
    shown = inert(f"{link.tool}: {quote}" if link.call else f"“{quote}”")
    shown.truncate(_QUOTE_WIDTH, overflow="ellipsis")
    return shown


def _indented(text: Text, columns: int, bar: str = "") -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    if bar:
        grid.add_column(style="red")
    grid.add_column(overflow="fold")
    grid.add_row(*([bar] if bar else []), text)
    return Padding(grid, (0, 0, 0, columns), expand=False)
