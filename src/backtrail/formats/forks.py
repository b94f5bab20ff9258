"""Runs that begin with a copy of another's history, which is context here and is judged there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.formats import registry
from backtrail.formats.entries import Entry, Skipped
from backtrail.formats.layouts import HEAD
from backtrail.formats.loading import load
from backtrail.formats.records import RawLog
from backtrail.trajectory import Step, Trajectory


class Elder(NamedTuple):
    """As much of a run as it takes to recognise a copy of its steps."""

    id: str = ""
    marks: frozenset[int] = frozenset()

    @classmethod
    def of(cls, entry: Entry | Skipped) -> "Elder":
        if isinstance(entry, Entry) and isinstance(entry.run, Trajectory):
            return cls(entry.run.id, frozenset(map(_mark, entry.run.steps)))
        return cls()

    def copied_by(self, run: Trajectory) -> int:
        """How many of that run's opening steps are this one's. What the host adds may differ."""
        count = 0
        for step in run.steps:
            if _mark(step) in self.marks:
                count = step.number
            elif step.kind not in ("system", "result"):
                break
        return count


def mark_history(entry: Entry | Skipped, elders: list[Elder], declared: bool) -> Entry | Skipped:
    """`declared` is whether the log says that it derives from another."""
    if not isinstance(entry, Entry) or not isinstance(run := entry.run, Trajectory):
        return entry
    # The user's own copy of a log has the same id, and is reported like any other file.
    counts = ((e.copied_by(run), e.id) for e in elders if declared or e.id != run.id)
    count, elder = max(counts, default=(0, ""), key=lambda found: found[0])
    if count == len(run.steps) and not run.incomplete:
        return Skipped(run.source, "copy") if declared else entry
    if not count:
        return entry
    steps = (*(replace(step, copied=True) for step in run.steps[:count]), *run.steps[count:])
    note = f"steps 1 to {count} repeat run {elder}, and are counted and judged there"
    return Entry(replace(run, steps=steps, warnings=(*run.warnings, note)))


def mark_within(
    path: Path, runs: Iterable[RawLog], again: Callable[[], Iterable[RawLog]]
) -> Iterator[RawLog | Entry | Skipped]:
    """For the runs of one database. `again` reads them once more, to learn which have forks."""
    sizes: Counter[str] | None = None
    families: dict[str, list[Elder]] = defaultdict(list)
    for raw in runs:
        origin, declared = _lineage(path, raw)
        if origin and sizes is None:
            sizes = Counter(_lineage(path, other)[0] for other in again())
        if origin and sizes and sizes[origin] > 1:
            yield mark_history(entry := load(raw), families[origin], declared)
            families[origin].append(Elder.of(entry))
        else:
            yield raw


def _lineage(path: Path, raw: RawLog) -> tuple[str, bool]:
    if not (format := registry.named(raw.format)) or not format.origin:
        return "", False
    head = [record.peek() for record in raw.records[:HEAD]]
    return format.origin(head), bool(format.follows and format.follows(path, head))


def _mark(step: Step) -> int:
    return hash((step.kind, step.text, step.call_id))
