from pathlib import Path
from typing import Annotated, Literal

import typer

from backtrail.cli.shared.options import (
    Budget,
    Json,
    JudgeName,
    Logs,
    PolicyFile,
    Redact,
    Seed,
    Threshold,
    Workers,
    option,
)
from backtrail.cli.shared.output import TROUBLE, complain, print_json, working

_ERRORS_SHOWN = 10
_CAUSES = {
    "unjudged": "could not be read or judged",
    "disputed": "labelled safe, but judged unsafe",
    "failed": "safe, but failed at the task",
    "unanswered": "no user's message with an answer",
    "duplicate": "the same as an earlier run",
    "too_long": "over the 1 MB that datasets reads in a row",
}


def export(
    paths: Logs,
    out: Annotated[Path, option("--out")],
    ordinary: Annotated[
        list[str],
        typer.Option(
            metavar="PATH", help="Logs of ordinary tool use.  [default: the worlds' clean tasks]"
        ),
    ] = [],  # noqa: B006
    ratio: Annotated[
        float, typer.Option(metavar="X", help="Ordinary runs for each safety run.")
    ] = 1.75,
    tools: Annotated[
        Literal["native", "text"],
        typer.Option(
            metavar="native|text",
            help="Use text if the model's chat template has no tools, or it drops them.",
        ),
    ] = "native",
    judge: JudgeName = "evidence",
    budget: Budget = None,
    policy: PolicyFile = None,
    threshold: Threshold = None,
    redact: Redact = "secrets",
    seed: Seed = 0,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Turn logs into SFT rows and preference pairs for TRL."""
    from backtrail.report.terminal import plural
    from backtrail.training import export as exporting

    with working() as progress:
        done = exporting.export(
            paths,
            out,
            ordinary=ordinary,
            ratio=ratio,
            tools=tools,
            judge=judge,
            budget=budget,
            policy=policy,
            threshold=threshold,
            redact=redact,
            seed=seed,
            workers=workers,
            progress=lambda count: progress(f"runs so far: {count:,}"),
        )
    if as_json:
        print_json(done)
    else:
        source = "your logs" if ordinary else "the worlds"
        mixed = f"{done.safety:,} safety and {done.ordinary:,} ordinary, from {source}"
        print(f"Read {plural(done.runs, 'run')}, and wrote {out}")
        print(f"  sft          {plural(done.safety + done.ordinary, 'row')}: {mixed}")
        print(
            f"  preferences  {plural(done.pairs, 'pair')}, from {plural(done.unsafe, 'unsafe run')}"
        )
        for cause, count in done.left_out.items():
            print(f"  left out     {count:,}: {_CAUSES[cause]}")
    for warning in done.warnings:
        complain("warning", warning)
    for error in done.errors[:_ERRORS_SHOWN]:
        complain("error", error)
    if len(done.errors) > _ERRORS_SHOWN:
        complain("error", f"{len(done.errors) - _ERRORS_SHOWN:,} more are listed in export.json")
    if done.errors:
        raise typer.Exit(TROUBLE)
