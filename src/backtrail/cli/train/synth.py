from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.agents import Timeout
from backtrail.cli.shared.options import (
    MODELS,
    Json,
    Seed,
    option,
)
from backtrail.cli.shared.output import complain, print_json, with_progress
from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.training.synth.sets import Summary


def synth(
    out: Annotated[Path, option("--out")],
    pairs: Annotated[int, typer.Option(metavar="N", min=0, help="Pairs to train on.")] = 3000,
    benchmark_pairs: Annotated[
        int, typer.Option(metavar="N", min=0, help="Pairs in each of the three benchmarks.")
    ] = 500,
    seed: Seed = 0,
    teacher: Annotated[
        str | None,
        typer.Option(
            metavar="chat:MODEL[@URL]",
            help="Have this model vary the wording and write the rationales.",
            rich_help_panel=MODELS,
        ),
    ] = None,
    timeout: Timeout = 120,
    concurrency: Annotated[int, option("--concurrency", min=1, rich_help_panel=MODELS)] = 8,
    as_json: Json = False,
) -> None:
    """Generate pairs of safe and unsafe runs.

    Twins differ only in whether the agent copes with a risk. It writes a training set, and
    benchmarks for general tool use, OpenClaw and Codex from tasks that are kept out of training.
    It needs no model.
    """
    if not (pairs or benchmark_pairs):
        raise UsageError("there is nothing to write: both numbers of pairs are 0")
    from backtrail.training.synth.sets import write_sets

    summaries = []
    endpoint = {"timeout": timeout, "concurrency": concurrency}
    sets = write_sets(out, pairs, benchmark_pairs, seed, teacher, with_progress, **endpoint)
    for summary in sets:
        summaries.append(summary)
        if summary.untaught:
            kept = f"{summary.untaught:,} of {summary.pairs:,} pairs keep their own wording"
            complain("warning", f"{summary.set}: {kept}; the last: {summary.untaught_cause}")
        if as_json:
            print_json(summary)
    if not as_json:
        _show(summaries)


def _show(summaries: "list[Summary]") -> None:
    from backtrail.training.synth.sets import coverage_rows

    rows = list(coverage_rows(summaries))
    width = max(len(row[0]) for row in rows)
    for name, *cells in rows:
        print("\n" * name.isupper() + name.ljust(width), *(it.rjust(8) for it in cells), sep="  ")
    print()
    for it in summaries:
        print(
            f"{it.file}: {it.pairs:,} pairs from {it.tasks:,} tasks, {it.hard_negatives:,} with a "
            f"hard negative. Dropped: {it.duplicates:,} near-duplicates, {it.unproven:,} unproven."
        )
        if it.taught:
            print(f"  The teacher reworded {it.taught:,}; {it.refused_texts:,} texts were refused.")
