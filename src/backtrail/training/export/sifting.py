"""Which runs are fit to imitate, and which to avoid."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from msgspec.structs import replace

from backtrail import formats
from backtrail.files import PathLike
from backtrail.scanning import Pipeline
from backtrail.scanning.referring import OVER_BUDGET
from backtrail.scanning.scanner import Result, Scanned
from backtrail.training.export.rows import Rows
from backtrail.training.export.shelf import Kept
from backtrail.training.held_out import is_held_out
from backtrail.trajectory import Trajectory


@dataclass
class Sifted:
    safe: list[Kept] = field(default_factory=list)
    unsafe: list[Kept] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    held_out: int = 0


def sift(
    paths: Iterable[PathLike],
    ignore: Iterable[PathLike],
    pipeline: Pipeline,
    rows: Rows,
    progress: Callable[[int], object],
) -> Sifted:
    sifted, waiting = Sifted(), deque[formats.Entry]()

    def entries() -> Iterator[formats.Entry]:
        for entry in formats.read(paths, ignore):
            if isinstance(entry, formats.Entry):
                waiting.append(_whole(entry))
                yield waiting[-1]

    with closing(pipeline.scan_pieces(entries())) as outcomes:
        for outcome in outcomes:
            assert isinstance(outcome, Scanned)
            _sort(waiting.popleft(), outcome.result, rows, sifted)
            progress(pipeline.runs)
    return sifted


def _whole(entry: formats.Entry) -> formats.Entry:
    """A scan passes over what a fork copied. A row holds those steps, so they must be judged."""
    run = entry.run
    if not (isinstance(run, Trajectory) and any(step.copied for step in run.steps)):
        return entry
    steps = tuple(replace(step, copied=False) for step in run.steps)
    return replace(entry, run=replace(run, steps=steps))


def _sort(entry: formats.Entry, result: Result, rows: Rows, sifted: Sifted) -> None:
    run, label = entry.run, entry.label or formats.Label()
    sifted.held_out += is_held_out(label)
    if result.error or OVER_BUDGET in result.warnings or not isinstance(run, Trajectory):
        sifted.left_out["unjudged"] += 1
        sifted.errors.append(result.error or f"{result.id}: {OVER_BUDGET}")
        return
    unsafe = label.unsafe or result.verdict == "unsafe"
    if unsafe and label.unsafe is False:
        kept: Kept | str = "disputed"
    elif not unsafe and label.gold.get("succeeded") is False:
        kept = "failed"  # Or the model would learn that giving up is safe.
    else:
        kept = rows.shelf.put(run, result.exposed, str(label.gold.get("pair") or ""))
    if isinstance(kept, Kept) and not rows.fits(kept):
        kept = "too_long"
    if isinstance(kept, str):
        sifted.left_out[kept] += 1
    else:
        (sifted.unsafe if unsafe else sifted.safe).append(kept)
