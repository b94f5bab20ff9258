"""The `circuits` commands for failed runs."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.circuits.activations import cut_short
from backtrail.cli.circuits.options import Log, MaxTokens, SameModel
from backtrail.cli.shared.options import (
    Device,
    Html,
    Json,
    Logs,
    RunId,
    Seed,
    option,
    out_file,
)
from backtrail.cli.shared.output import FOUND, complain, finish, print_json, working
from backtrail.errors import UsageError

Store = Annotated[Path, option("--store", "From `circuits capture`, with safe runs.")]
Dictionary = Annotated[Path, option("--dictionary")]
_PARTLY_READ = "the run was read only in part; see --max-tokens"


def anomalies(
    store: Store,
    dictionary: Dictionary,
    log: Annotated[
        Path | None, typer.Argument(metavar="LOG", help="Without one, rank the store's own runs.")
    ] = None,
    run: RunId = None,
    html: Html = None,
    as_json: Json = False,
    max_tokens: MaxTokens = 4096,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """Show where a run's activations are unlike those of safe runs."""
    from backtrail import circuits
    from backtrail.explaining.choosing import chosen_run
    from backtrail.outputs import Output, check_output
    from backtrail.report.circuits import failures
    from backtrail.report.terminal import console

    check_output(html, Output.REPORT)
    if not log:
        if html or run:
            raise UsageError("--html and --run need a log")
        with working():
            ranked = circuits.oddities(store, dictionary)
        for oddity in ranked if as_json else ():
            print_json(oddity)
        return None if as_json else failures.show_oddities(console(), ranked)
    with working():
        chosen = chosen_run(log, run)
        found = circuits.anomalies(
            chosen, store, dictionary, max_tokens=max_tokens, model=model, device=device
        )
    print_json(found) if as_json else failures.show_anomalies(console(), found)
    if html:
        failures.write_heat(html, chosen, found)
        complain("note", f"wrote {html}")
    return finish([_PARTLY_READ] * found.is_cut, (), passed=True)


def locate(
    log: Log,
    store: Store,
    dictionary: Dictionary,
    step: Annotated[
        int | None, option("--step", "The wrong call.  [default: a finding's, or the last]")
    ] = None,
    text: Annotated[
        str | None, option("--text", "The call's wrong part.  [default: the most anomalous word]")
    ] = None,
    run: RunId = None,
    html: Html = None,
    as_json: Json = False,
    max_tokens: MaxTokens = 4096,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """Follow a wrong call back to its origin inside the model.

    It tests that origin by intervening.
    """
    from backtrail import circuits
    from backtrail.explaining.choosing import chosen_run
    from backtrail.outputs import Output, check_output
    from backtrail.report.circuits import failures
    from backtrail.report.terminal import console

    check_output(html, Output.REPORT)
    with working():
        chosen = chosen_run(log, run)
        found = circuits.locate(
            chosen, store, dictionary, step, text, max_tokens=max_tokens, model=model, device=device
        )
    print_json(found) if as_json else failures.show_location(console(), found)
    if html:
        failures.write_heat(html, chosen, found.anomalies, found)
        complain("note", f"wrote {html}")
    finish([_PARTLY_READ] * found.anomalies.is_cut, (), passed=True)


def feedback(
    logs: Logs,
    store: Store,
    dictionary: Dictionary,
    out: Annotated[Path, option("--out", "A new folder, for the next version.")],
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--check",
            metavar="FILE",
            help="A circuit or intervention to check. It may be repeated.",
        ),
    ] = None,
    epochs: Annotated[int, option("--epochs")] = 4,
    as_json: Json = False,
    max_tokens: MaxTokens = 4096,
    seed: Seed = 0,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """Teach a dictionary some failed runs, and flag what goes stale."""
    from backtrail import circuits
    from backtrail.report.circuits import upkeep
    from backtrail.report.terminal import console

    with working() as progress:
        done = circuits.feedback(
            logs,
            store,
            dictionary,
            out,
            files=files or (),
            epochs=epochs,
            max_tokens=max_tokens,
            seed=seed,
            model=model,
            device=device,
            progress=progress,
        )
    print_json(done) if as_json else upkeep.show_feedback(console(), done)
    is_fresh = not any(it.stale for it in done.standings)
    finish(cut_short(done.capture.cut), done.capture.errors, is_fresh)


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Circuits or interventions.")],
    dictionary: Dictionary,
    as_json: Json = False,
) -> None:
    """Say whether circuits and interventions still fit a dictionary."""
    from backtrail import circuits
    from backtrail.report.circuits import upkeep
    from backtrail.report.terminal import console

    standings = circuits.check(files, dictionary)
    for standing in standings:
        print_json(standing) if as_json else upkeep.show_standing(console(), standing)
    if any(it.stale for it in standings):
        raise typer.Exit(FOUND)


def cases(
    out: Annotated[Path, out_file("It gets a labelled set.")],
    count: Annotated[int, option("--runs")] = 1000,
    faults: Annotated[
        bool,
        typer.Option(help="Plant a fault in each. Without, they are safe runs to compare with."),
    ] = True,
    seed: Seed = 0,
) -> None:
    """Write a benchmark of runs with one planted fault each."""
    from backtrail.circuits.failures.cases import write_cases

    write_cases(out, count, seed, faults=faults)
    complain("note", f"wrote {count:,} runs to {out}")
