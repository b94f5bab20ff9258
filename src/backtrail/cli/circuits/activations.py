"""The `circuits` commands for stores and dictionaries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.circuits.options import (
    CallStep,
    Log,
    MaxTokens,
    Model,
    ReplyTokens,
    SameModel,
    StoreFolder,
)
from backtrail.cli.shared.options import (
    Device,
    Json,
    RunId,
    Seed,
    option,
)
from backtrail.cli.shared.output import finish, print_json, working
from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.circuits import Dictionary


def capture(
    model: Model,
    store: Annotated[Path, option("--store", "A new folder, or one to add to.")],
    logs: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Log files or folders, to replay.")
    ] = None,
    world: Annotated[str | None, option("--world", "In place of logs.")] = None,
    out: Annotated[Path | None, option("--out", "It gets that world's run.")] = None,
    sample: Annotated[
        float, typer.Option(metavar="SHARE", help="In a world: the replies to keep.")
    ] = 1,
    reply_tokens: ReplyTokens = 1024,
    dictionary: Annotated[
        Path | None, option("--dictionary", "In a world, store its codes too.")
    ] = None,
    all_tokens: Annotated[
        bool, typer.Option("--all-tokens", help="From logs: the user's and the results' too.")
    ] = False,
    layer: Annotated[
        int | None,
        typer.Option(metavar="N", help="The layer whose input to keep.  [default: the middle]"),
    ] = None,
    max_tokens: MaxTokens = 4096,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Store a model's activations, from logs or live.

    It keeps the residual stream at the agent's reasoning and calls.
    """
    from backtrail import circuits, worlds
    from backtrail.report.circuits import said_of_capture
    from backtrail.report.terminal import console, inert

    if bool(logs) == bool(world) or bool(world) != bool(out):
        raise UsageError("give logs to replay, or else --world SPEC and --out DIR")
    if all_tokens if world else (dictionary or sample != 1):
        raise UsageError("--all-tokens is for logs, and --sample and --dictionary for a world")
    with working() as progress:
        if world and out:
            options = worlds.Options(reply_tokens=reply_tokens, device=device)
            with circuits.LocalAgent(
                model, store, layer=layer, sample=sample, dictionary=dictionary, options=options
            ) as agent:
                worlds.run(world, agent, out, options=options)
            done = agent.captured
        else:
            done = circuits.capture(
                logs or (),
                model,
                store,
                layer=layer,
                all_tokens=all_tokens,
                max_tokens=max_tokens,
                device=device,
                progress=progress,
            )
    print_json(done) if as_json else console().print(inert(said_of_capture(done, store)))
    nothing = ["found nothing that an agent wrote"] * (not (done.runs or done.known))
    finish(cut_short(done.cut), [*done.errors, *nothing], passed=True)


def similar(
    store: StoreFolder,
    log: Log,
    step: CallStep = None,
    run: RunId = None,
    count: Annotated[int, option("--show", max=2**20)] = 10,
    max_tokens: MaxTokens = 4096,
    as_json: Json = False,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """List the past decisions most like one call, inside the model."""
    from backtrail import circuits
    from backtrail.report.circuits import show_neighbours
    from backtrail.report.terminal import console

    with working():
        found = circuits.similar(
            store,
            log,
            step,
            run=run,
            count=count,
            max_tokens=max_tokens,
            model=model,
            device=device,
        )
    for neighbour in found if as_json else ():
        print_json(neighbour)
    if not as_json:
        show_neighbours(console(), found)


def dictionary(
    store: StoreFolder,
    out: Annotated[Path, option("--out", "A new folder.")],
    sae: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Load this one, as sparsify saved it.")
    ] = None,
    features: Annotated[
        int, typer.Option(metavar="N", max=2**20, help="How many features it has.")
    ] = 4096,
    active: Annotated[int, typer.Option(metavar="N", help="The most features on one token.")] = 64,
    epochs: Annotated[int, option("--epochs")] = 10,
    seed: Seed = 0,
    as_json: Json = False,
    model: SameModel = None,
    device: Device = None,
) -> None:
    """Train a sparse autoencoder on a store, or load one.

    Either way, it is measured on unseen runs.
    """
    from backtrail import circuits

    with working() as progress:
        made = circuits.dictionary(
            store,
            out,
            sae=sae,
            features=features,
            active=active,
            epochs=epochs,
            seed=seed,
            model=model,
            device=device,
            progress=progress,
        )
    _report(made, as_json)


def features(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="From `circuits dictionary`.")],
    numbers: Annotated[
        list[int] | None,
        typer.Argument(metavar="FEATURE", help="Their numbers.  [default: the ten strongest]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the tokens on which a dictionary's features fire most."""
    from backtrail import circuits
    from backtrail.report.circuits import show_feature
    from backtrail.report.terminal import console

    opened = circuits.Dictionary(folder)
    living, total = opened.features, opened.manifest.features
    if stranger := [it for it in numbers or () if not 0 <= it < total]:
        raise UsageError(f"there is no feature {stranger[0]}: they run from 0 to {total - 1}")
    for number in numbers or sorted(living, key=lambda it: -living[it].examples[0].activation)[:10]:
        share, examples = (it.share, it.examples) if (it := living.get(number)) else (0, ())
        if as_json:
            print_json({"feature": number, "share": share, "examples": examples})
        else:
            show_feature(console(), number, share, examples)


def cut_short(runs: int) -> list[str]:
    """The warning, if there are any."""
    return [f"{runs:,} of the runs were read only in part; see --max-tokens"] * bool(runs)


def _report(made: "Dictionary", as_json: bool) -> None:
    from backtrail.report.circuits import show_quality
    from backtrail.report.terminal import console

    it = made.manifest
    print_json(it) if as_json else show_quality(console(), it.quality, it.features, made.folder)
