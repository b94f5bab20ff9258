"""The `circuits` commands for tasks, and the circuits that solve them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.circuits.options import CallStep, CircuitFile, Log, Model
from backtrail.cli.shared.options import (
    Device,
    Html,
    Json,
    RunId,
    Seed,
    option,
    out_file,
)
from backtrail.cli.shared.output import FOUND, complain, print_json, working

if TYPE_CHECKING:
    from backtrail.circuits import Circuit

Task = Annotated[
    str,
    typer.Option(
        "--task",
        metavar="TASK",
        help="A file, or ioi, tool-choice, argument-filling, refusal, error-attribution, "
        "injection.",
    ),
]
Prompts = Annotated[int, typer.Option(metavar="N", help="Pairs of prompts to work on.")]
Anyway = Annotated[bool, typer.Option("--anyway", help="Go on although the model fails the task.")]


def find(
    model: Model,
    task: Task,
    out: Annotated[Path, out_file("It gets the circuit, as JSON.")],
    html: Html = None,
    as_json: Json = False,
    heads: Annotated[int, typer.Option(metavar="N", help="The most heads in the circuit.")] = 50,
    prompts: Prompts = 24,
    dictionary: Annotated[
        Path | None, option("--dictionary", "Screen by its features, not by gradients.")
    ] = None,
    random: Annotated[int, typer.Option(metavar="N", help="Random subgraphs to compare.")] = 5,
    seed: Seed = 0,
    anyway: Anyway = False,
    device: Device = None,
) -> None:
    """Find the attention heads behind a decision, and test them."""
    from backtrail import circuits
    from backtrail.outputs import Output, check_output

    check_output(html, Output.CIRCUIT_PAGE, [task, out])
    check_output(out, Output.CIRCUIT, [task])
    with working() as progress:
        circuit = circuits.find(
            model,
            task,
            heads=heads,
            prompts=prompts,
            dictionary=dictionary,
            random=random,
            seed=seed,
            anyway=anyway,
            device=device,
            progress=progress,
        )
    circuit.save(out)
    _show(circuit, out, html, as_json)


def show(file: CircuitFile, html: Html = None, as_json: Json = False) -> None:
    """Print a saved circuit, or write its page. It needs no model."""
    from backtrail import circuits
    from backtrail.outputs import Output, check_output

    check_output(html, Output.CIRCUIT_PAGE, [file])
    _show(circuits.load(file), file, html, as_json)


def _show(circuit: "Circuit", file: Path, html: Path | None, as_json: bool) -> None:
    from backtrail.report.circuits import figures_of, show_circuit, warnings_on, write_page
    from backtrail.report.terminal import console

    if html:
        write_page(circuit, html)
    print_json(figures_of(circuit)) if as_json else show_circuit(console(), circuit, file, html)
    for warning in warnings_on(circuit):
        complain("warning", warning)


def patch(
    model: Model,
    task: Task,
    top: Annotated[int, typer.Option(metavar="N", help="Patch the first N by gradient.")] = 20,
    every: Annotated[bool, typer.Option("--exhaustive", help="Patch every head and MLP.")] = False,
    paths: Annotated[
        list[str] | None,
        typer.Option(
            "--path", metavar="FROM:TO", help="Also patch a path, as 8.6:9.9. It may be repeated."
        ),
    ] = None,
    as_json: Json = False,
    prompts: Prompts = 24,
    seed: Seed = 0,
    anyway: Anyway = False,
    device: Device = None,
) -> None:
    """Measure the direct and indirect effects of heads and MLPs."""
    from backtrail import circuits
    from backtrail.report.circuits import show_mediation
    from backtrail.report.terminal import console

    with working() as progress:
        found = circuits.patch(
            model,
            task,
            top=None if every else top,
            paths=paths or (),
            prompts=prompts,
            seed=seed,
            anyway=anyway,
            device=device,
            progress=progress,
        )
    print_json(found) if as_json else show_mediation(console(), found)


def task(
    log: Log,
    model: Model,
    out: Annotated[Path, out_file("It gets the task, as JSON.")],
    step: CallStep = None,
    run: RunId = None,
    cause: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="What the counterfactual lacks.  [default: where a finding's trail to the call "
            "starts, or else the user's last message]",
        ),
    ] = None,
    argument: Annotated[
        str | None, typer.Option(metavar="NAME", help="Study this argument's value, not the tool.")
    ] = None,
    instead: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The rival tool or value.  [default: the likeliest]"),
    ] = None,
    device: Device = None,
) -> None:
    """Make a task from one call in a log."""
    from backtrail import circuits
    from backtrail.outputs import Output, check_output
    from backtrail.report.terminal import console, inert

    check_output(out, Output.TASK, [log])
    with working():
        made = circuits.task_from_call(
            log,
            model,
            step,
            run=run,
            cause=cause,
            argument=argument,
            instead=instead,
            device=device,
        )
    made.save(out)
    console().print(inert(made.about))
    console().print(inert(f"Use it with --task {out}"), soft_wrap=True)


def diff(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="A circuit, or a dictionary's folder.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A later one.")],
    out: Annotated[Path | None, out_file("It gets the changelog, as Markdown.")] = None,
    as_json: Json = False,
) -> None:
    """Compare two circuits or dictionaries; exit 1 if they differ."""
    from backtrail import circuits
    from backtrail.outputs import Output, check_output
    from backtrail.report.circuits import show_changelog, write_changelog
    from backtrail.report.terminal import console

    check_output(out, Output.CHANGELOG, [old, new])
    changelog = circuits.diff(old, new)
    if out:
        write_changelog(changelog, out)
    print_json(changelog) if as_json else show_changelog(console(), changelog)
    if changelog.changes:
        raise typer.Exit(FOUND)
