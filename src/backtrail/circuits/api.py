"""The functions of `backtrail.circuits` that need a model."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from backtrail.circuits.activations.replaying import EVERY, OWN, Replay, Replayer
from backtrail.circuits.activations.store import Store, appending
from backtrail.circuits.circuit import Circuit
from backtrail.circuits.dictionaries import measuring, training
from backtrail.circuits.dictionaries.dictionary import Coder, Dictionary, require_unused, save
from backtrail.circuits.logs import chosen_call, masked_run
from backtrail.circuits.network.network import Network, load_network
from backtrail.circuits.patching.mediation import effects_of, largest, paths_named
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.patching.trial import Trial
from backtrail.circuits.results import Capture, Mediation, Neighbour
from backtrail.circuits.search.finding import search
from backtrail.circuits.search.refining import exact_edges
from backtrail.circuits.tasks.from_calls import task_from
from backtrail.circuits.tasks.task import Task, TaskSource, load_task
from backtrail.errors import UsageError
from backtrail.files import PathLike


def _quietly(_: str) -> None:
    pass


def find(
    model: str,
    task: TaskSource,
    *,
    heads: int = 50,
    prompts: int = 24,
    dictionary: PathLike | None = None,
    random: int = 5,
    seed: int = 0,
    force: bool = False,
    device: str | None = None,
    progress: Progress = _quietly,
) -> Circuit:
    """At most `heads` heads, found on `prompts` pairs and measured on as many others.

    With a `dictionary`, the screen goes by its features.
    """
    _at_least(1, heads=heads)
    _at_least(0, random=random)
    loaded, features = load_task(task), Dictionary(dictionary) if dictionary else None
    network = load_network(model, device)
    if features:
        features.manifest.model.require(network.identity, features.folder)
    return search(Trial(network, loaded, prompts, seed, force, progress), heads, features, random)


def patch(
    model: str,
    task: TaskSource,
    *,
    top: int | None = 20,
    paths: Sequence[str] = (),
    prompts: int = 24,
    seed: int = 0,
    force: bool = False,
    device: str | None = None,
    progress: Progress = _quietly,
) -> Mediation:
    """The effects of the `top` components by gradient, or of all, and of paths like `8.6:9.9`."""
    _at_least(0, top=top or 0)
    loaded, network = load_task(task), load_network(model, device)
    named = [path for it in paths for path in paths_named(it, network)]
    trial = Trial(network, loaded, prompts, seed, force, progress)
    study = trial.study("patching")
    slopes = study.slopes()
    effects = sorted(effects_of(study, largest(slopes, top), slopes), key=lambda it: -abs(it.total))
    return Mediation(trial.ability(study), tuple(effects), tuple(exact_edges(study, named)))


def task_from_call(
    log: Any,
    model: str,
    step: int | None = None,
    *,
    run: str | None = None,
    cause: str | None = None,
    argument: str | None = None,
    instead: str | None = None,
    device: str | None = None,
) -> Task:
    """The choice of that call's tool, or of an `argument`'s value, with and without its `cause`."""
    chosen = masked_run(log, run)
    call, network = chosen_call(chosen, step), load_network(model, device)
    return task_from(chosen, call, network, cause=cause, argument=argument, instead=instead)


def capture(
    logs: PathLike | Iterable[PathLike],
    model: str,
    store: PathLike,
    *,
    layer: int | None = None,
    all_tokens: bool = False,
    max_tokens: int = 4096,
    device: str | None = None,
    progress: Progress = _quietly,
) -> Capture:
    """Replay logs through a model, and add the residuals of the agent's own tokens to a store.

    With `all_tokens`, those of the user and of results are added too.
    """
    _at_least(2, max_tokens=max_tokens)
    paths = [logs] if isinstance(logs, str | os.PathLike) else logs
    network = load_network(model, device)
    with appending(store, network.identity, layer) as opened:
        replayer = Replayer(network, max_tokens, EVERY if all_tokens else OWN)
        return replayer.into(opened, replayer.replays(paths, [opened.folder]), progress)


def similar(
    store: PathLike,
    log: Any,
    step: int | None = None,
    *,
    run: str | None = None,
    count: int = 10,
    max_tokens: int = 4096,
    model: str | None = None,
    device: str | None = None,
) -> list[Neighbour]:
    """The decisions of other runs at which the model was in the nearest state."""
    _at_least(1, count=count)
    opened, chosen = Store(store), masked_run(log, run)
    call = chosen_call(chosen, step)
    replay = Replay(chosen, _network_of(opened, model, device), max_tokens)
    position = next((at for at, it in replay.decisions.items() if it.step == call.number), None)
    if position is None:
        raise UsageError(f"step {call.number} is beyond the tokens that are read: see --max-tokens")
    return opened.nearest(replay.residuals(opened.manifest.layer)[position], count, replay.run.key)


def dictionary(
    store: PathLike,
    out: PathLike,
    *,
    sae: PathLike | None = None,
    features: int = 4096,
    active: int = 64,
    epochs: int = 10,
    seed: int = 0,
    model: str | None = None,
    device: str | None = None,
    progress: Progress = _quietly,
) -> Dictionary:
    """Train an SAE on a store, or take the one in the folder `sae`, and measure it."""
    _at_least(1, active=active, epochs=epochs)
    _at_least(active, features=features)
    require_unused(Path(out))
    opened = Store(store)
    runs, layer = list(opened.runs()), opened.manifest.layer
    seen, unseen = measuring.split(runs)
    network, vectors = _network_of(opened, model, device), measuring.vectors_of(seen)
    if sae:
        coder = Coder.load(Path(sae))
        if (width := coder.directions.shape[1]) != network.width:
            raise UsageError(f"{sae}: it is {width} wide, and the residual is {network.width}")
    else:
        coder = training.fresh(vectors, features, active, seed)
        training.fit(coder, vectors, epochs, seed, network.device, progress)
    living = measuring.usage_of(coder, runs, network)
    return save(
        Path(out),
        coder,
        living,
        model=network.identity,
        layer=layer,
        trained_on=0 if sae else len(vectors),
        quality=measuring.quality_of(coder, unseen, len(living), network, layer, progress),
    )


def _network_of(store: Store, model: str | None, device: str | None) -> Network:
    network = load_network(model or store.manifest.model.name, device)
    store.manifest.model.require(network.identity, store.folder)
    return network


def _at_least(lowest: int, **values: int) -> None:
    for name, value in values.items():
        if value < lowest:
            raise UsageError(f"the {name.replace('_', ' ')} must be {lowest} or more, not {value}")
