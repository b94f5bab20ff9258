"""`export`."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random
from tempfile import TemporaryFile
from typing import get_args

from backtrail.errors import UsageError
from backtrail.files import PathLike, Paths, listed, locked, writing_to
from backtrail.models.completion import Json
from backtrail.policy import PolicySource, load_policy, with_budget
from backtrail.privacy import Redaction
from backtrail.scanning import Pipeline
from backtrail.scanning.scanner import Scanner
from backtrail.training.export import folder
from backtrail.training.export.conversations import Style
from backtrail.training.export.folder import Exported
from backtrail.training.export.pairing import pairs_of
from backtrail.training.export.rows import Rows
from backtrail.training.export.shelf import Kept, Shelf
from backtrail.training.export.sifting import Sifted, sift
from backtrail.training.held_out import leak_warning

_PUBLISHED_RATIO = 1.75  # AgentDoG mixed 50,000 ordinary runs with 28,705 safety runs.


def export(
    logs: Paths,
    out: PathLike,
    *,
    ordinary: Paths = (),
    ratio: float = _PUBLISHED_RATIO,
    tools: Style = "native",
    judge: str = "evidence",
    budget: int | None = None,
    policy: PolicySource = None,
    threshold: float | None = None,
    redact: Redaction = "secrets",
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Exported:
    """Write the safe runs of `logs` as SFT rows, and pair them with the unsafe ones.

    `ratio` ordinary runs are mixed in for each safe one: from `ordinary`, or else from the worlds.
    """
    paths, usual, home = listed(logs), listed(ordinary), Path(out)
    if not 0 <= ratio < math.inf:
        raise UsageError(f"the ratio must be 0 or more, not {ratio}")
    if usual and not ratio:
        raise UsageError("a ratio of 0 would use none of the ordinary runs")
    if tools not in get_args(Style):
        raise UsageError(f"tools must be 'native' or 'text', not {tools!r}")
    settings = with_budget(load_policy(policy), budget, judge)
    pipeline = Pipeline(Scanner(judge, threshold, redact=redact, policy=settings), workers)
    with (
        writing_to(home),
        locked(home, "another export is writing to it"),
        TemporaryFile(dir=home) as file,
    ):
        own, shelf, rng = folder.own_files(home), Shelf(file), Random(seed)
        writer = Rows(shelf, tools, redact == "pii")
        main = sift(paths, own, pipeline, writer, progress)
        pipeline.require_logs(paths)
        if not main.safe:
            raise UsageError(_nothing_safe(main, "run"))
        extra = sift(usual, own, pipeline, writer, progress)
        if usual and not extra.safe:  # A slip in a path must not replace a good export.
            raise UsageError(_nothing_safe(extra, "ordinary run"))
        wanted = round(ratio * len(main.safe))
        if usual or not wanted:
            mixed = rng.sample(extra.safe, min(wanted, len(extra.safe)))
        else:
            from backtrail.training.export.ordinary import generated

            mixed = list(generated(wanted, seed, shelf))
        parts = [(it, "safety") for it in main.safe] + [(it, "ordinary") for it in mixed]
        unsafe = main.unsafe + extra.unsafe
        pairs = list(filter(writer.fits, pairs_of(main.safe + extra.safe, unsafe, rng)))
        rng.shuffle(parts)
        rng.shuffle(pairs)
        written, held_out = [kept for kept, _ in parts], main.held_out + extra.held_out
        summary = Exported(
            runs=pipeline.runs,
            safety=len(main.safe),
            ordinary=len(mixed),
            unsafe=len(unsafe),
            pairs=len(pairs),
            left_out=dict(main.left_out + extra.left_out),
            warnings=tuple(_warnings(written, len(mixed), wanted, held_out)),
            errors=(*main.errors, *extra.errors),
        )
        rows: dict[str, Iterable[Json]] = {"sft": (writer.sft(*it) for it in parts)}
        rows |= {"preferences": map(writer.preference, pairs)} if pairs else {}
        folder.write(home, rows, tools, summary)
    return summary


def _nothing_safe(sifted: Sifted, noun: str) -> str:
    counts = {"unsafe": len(sifted.unsafe), **sifted.left_out}
    causes = ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
    return "; ".join(
        [f"no {noun} is fit to train on ({causes or 'none was found'})", *sifted.errors[:1]]
    )


def _warnings(rows: list[Kept], mixed: int, wanted: int, held_out: int) -> Iterable[str]:
    if held_out:
        yield leak_warning(held_out)
    if mixed < wanted:
        yield f"the ratio needs {wanted:,} ordinary runs, and only {mixed:,} are fit to use"
    if bare := sum(it.lacks_tools for it in rows):
        yield f"{bare:,} rows call tools that their log does not define"
