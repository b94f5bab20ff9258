"""The `circuits` commands for interventions."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.circuits.options import CircuitFile, MaxTokens, ReplyTokens, SameModel
from backtrail.cli.shared.options import (
    Device,
    Json,
    Seed,
    option,
    out_file,
)
from backtrail.cli.shared.output import FOUND, print_json, working


def steer(
    file: CircuitFile,
    force: Annotated[str | None, typer.Option(metavar="TOOL", help="Make it choose this.")] = None,
    forbid: Annotated[
        str | None, typer.Option(metavar="TOOL", help="Or keep it from this.")
    ] = None,
    out: Annotated[Path | None, out_file("It gets the intervention, as safetensors.")] = None,
    epsilon: Annotated[
        float, typer.Option(metavar="SHARE", help="The bound, of the median residual norm.")
    ] = 0.2,
    replay: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Past runs for the sandbox.  [default: the examples]"),
    ] = None,
    worlds: Annotated[
        list[str] | None, option("--world", "For the sandbox. It may be repeated.")
    ] = None,
    as_json: Json = False,
    max_tokens: MaxTokens = 1024,
    reply_tokens: ReplyTokens = 256,
    seed: Seed = 0,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """Force or forbid a tool, by a bounded change to a circuit.

    The change is checked in a sandbox before it is approved.
    """
    from backtrail import circuits
    from backtrail.outputs import Output, check_output
    from backtrail.report.circuits import steering
    from backtrail.report.terminal import console

    check_output(out, Output.INTERVENTION, (file, *(replay or ()), *(worlds or ())))
    with working() as progress:
        made = circuits.steer(
            file,
            force=force,
            forbid=forbid,
            epsilon=epsilon,
            replay=replay or (),
            worlds=worlds or (),
            max_tokens=max_tokens,
            reply_tokens=reply_tokens,
            seed=seed,
            model=model,
            device=device,
            progress=progress,
        )
    if out:
        made.save(out)
    record = made.record
    print_json(steering.figures_of(record)) if as_json else steering.show(console(), record, out)
    if not made.approved:
        raise typer.Exit(FOUND)


def verify(
    log: Annotated[Path, typer.Argument(metavar="FILE", help="An intervention's audit log.")],
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A hash that the log once ended in.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that an audit log has not been changed."""
    from backtrail import circuits
    from backtrail.report.circuits import steering
    from backtrail.report.terminal import console

    found = circuits.verify(log, head)
    print_json(found) if as_json else steering.show_verification(console(), found)
    if found.fault:
        raise typer.Exit(FOUND)
