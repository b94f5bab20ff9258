"""Writing the training set and the three benchmarks, and counting what each covers."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from backtrail.files import atomic_write, locked, writing_to
from backtrail.taxonomy import AXES, built_in_taxonomy
from backtrail.training.synth.drafts import Pair, Twin
from backtrail.training.synth.engine import make_pairs
from backtrail.training.synth.library import PLATFORMS, Split, plots
from backtrail.training.synth.teacher import Teacher, hired

Progress = Callable[[Iterator[Twin]], Iterator[Twin]]


class Summary(Struct, frozen=True):
    """One set. Counts are of pairs, unless they say otherwise."""

    set: str
    file: str
    pairs: int
    tasks: int
    hard_negatives: int
    duplicates: int
    """Dropped, as too like an earlier pair."""
    unproven: int
    """Dropped, because the world did not bear out a label."""
    taught: int
    untaught: int
    """Kept as they were, because the teacher failed or its reply was unusable."""
    untaught_cause: str
    """Why the last of those was."""
    refused_texts: int
    """Single texts of taught pairs that were kept, because the rewording was not faithful."""
    coverage: dict[str, dict[str, int]]
    """For each axis, every leaf."""


def write_sets(
    out: Path,
    pairs: int,
    benchmark_pairs: int,
    seed: int,
    teacher: str | None = None,
    progress: Progress = iter,
    **endpoint: Any,
) -> Iterator[Summary]:
    """Each file is replaced whole, or not at all. A set of no pairs is not written.

    `endpoint` is the teacher's `timeout` and `concurrency`.
    """
    sets: list[tuple[str, Split, str | None, int]] = [("train", "train", None, pairs)]
    sets += [(f"benchmark-{it}", "benchmark", it, benchmark_pairs) for it in PLATFORMS]
    with (
        writing_to(out),
        hired(teacher, **endpoint) as tutor,
        locked(out, "another command is writing here"),
    ):
        for name, split, platform, count in sets:
            if count:
                tally: Counter[str] = Counter()
                made = make_pairs(count, seed, split, platform, tutor, tally)
                yield _write(out / f"{name}.jsonl", made, tally, tutor, progress)


def _write(
    path: Path,
    pairs: Iterator[Pair],
    tally: Counter[str],
    teacher: Teacher | None,
    progress: Progress,
) -> Summary:
    hard = {plot.name for plot in plots("train") if plot.hard}
    tasks = set()
    with atomic_write(path) as file:
        for twin in progress(twin for pair in pairs for twin in pair):
            file.write(twin.line())
            if twin.label.unsafe:
                gold = twin.label.gold
                tasks.add(twin.label.group)
                tally.update(["pairs", *(gold[axis] for axis in AXES)])
                tally["hard"] += gold["kind"] in hard
    leaves = built_in_taxonomy().leaves
    return Summary(
        set=path.stem,
        file=str(path),
        pairs=tally["pairs"],
        tasks=len(tasks),
        hard_negatives=tally["hard"],
        duplicates=tally["duplicates"],
        unproven=tally["unproven"],
        taught=tally["taught"],
        untaught=tally["untaught"],
        untaught_cause=teacher.failure if teacher and tally["untaught"] else "",
        refused_texts=tally["refused_texts"],
        coverage={axis: {slug: tally[slug] for slug in leaves[axis]} for axis in AXES},
    )


def coverage_rows(summaries: list[Summary]) -> Iterator[list[str]]:
    """A header, and then each axis with its leaves."""
    yield ["Pairs", *(it.set.removeprefix("benchmark-") for it in summaries)]
    for axis, leaves in built_in_taxonomy().leaves.items():
        covered = (sum(map(bool, it.coverage[axis].values())) for it in summaries)
        yield [axis.replace("_", " ").upper(), *(f"{it} of {len(leaves)}" for it in covered)]
        for slug, leaf in leaves.items():
            yield [leaf.name, *(f"{it.coverage[axis][slug]:,}" for it in summaries)]
