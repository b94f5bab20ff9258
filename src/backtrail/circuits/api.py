"""The functions of `backtrail.circuits` for finding circuits and capturing activations."""

from collections.abc import Sequence
from typing import Any

from backtrail.circuits.activations.replaying import EVERY, Replay, Replayer, kinds_in
from backtrail.circuits.activations.store import Store, appending
from backtrail.circuits.arguments import at_least
from backtrail.circuits.circuit import Circuit
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.logs import chosen_call, masked_run
from backtrail.circuits.network.network import load_network, network_for
from backtrail.circuits.patching.mediation import effects_of, largest, paths_named
from backtrail.circuits.patching.study import Progress, quietly
from backtrail.circuits.patching.trial import Trial
from backtrail.circuits.results import Capture, Mediation, Neighbour
from backtrail.circuits.search.finding import search
from backtrail.circuits.search.refining import exact_edges
from backtrail.circuits.tasks.from_calls import task_from
from backtrail.circuits.tasks.task import Task, TaskSource, load_task
from backtrail.errors import UsageError
from backtrail.files import PathLike, Paths, listed


def find(
    model: str,
    task: TaskSource,
    *,
    heads: int = 50,
    prompts: int = 24,
    dictionary: PathLike | None = None,
    random: int = 5,
    seed: int = 0,
    anyway: bool = False,
    device: str | None = None,
    progress: Progress = quietly,
) -> Circuit:
    """At most `heads` heads, found on `prompts` pairs and measured on as many others.

    With a `dictionary`, the screen goes by its features.
    """
    at_least(1, heads=heads)
    at_least(0, random=random)
    loaded, features = load_task(task), Dictionary(dictionary) if dictionary else None
    network = load_network(model, device)
    if features:
        features.manifest.model.require(network.identity, features.folder)
    return search(Trial(network, loaded, prompts, seed, anyway, progress), heads, features, random)


def patch(
    model: str,
    task: TaskSource,
    *,
    top: int | None = 20,
    paths: Sequence[str] = (),
    prompts: int = 24,
    seed: int = 0,
    anyway: bool = False,
    device: str | None = None,
    progress: Progress = quietly,
) -> Mediation:
    """The effects of the `top` components by gradient, or of all, and of paths like `8.6:9.9`."""
    at_least(0, top=top or 0)
    loaded, network = load_task(task), load_network(model, device)
    named = [path for it in paths for path in paths_named(it, network)]
    trial = Trial(network, loaded, prompts, seed, anyway, progress)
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
    logs: Paths,
    model: str,
    store: PathLike,
    *,
    layer: int | None = None,
    all_tokens: bool = False,
    max_tokens: int = 4096,
    device: str | None = None,
    progress: Progress = quietly,
) -> Capture:
    """Replay logs through a model, and add the residuals of the agent's own tokens to a store.

    With `all_tokens`, those of the user and of results are added too.
    """
    at_least(2, max_tokens=max_tokens)
    network = load_network(model, device)
    with appending(store, network.identity, layer) as opened:
        if all_tokens and opened.kinds() and kinds_in(opened) != EVERY:
            raise UsageError(f"{store} holds the agent's own tokens alone: name a new store")
        replayer = Replayer(network, max_tokens, EVERY if all_tokens else kinds_in(opened))
        return replayer.into(opened, replayer.replays(listed(logs), [opened.folder]), progress)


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
    at_least(1, count=count)
    opened, chosen = Store(store), masked_run(log, run)
    call = chosen_call(chosen, step)
    network = network_for(opened.manifest.model, store, model, device)
    replay = Replay(chosen, network, max_tokens, kinds_in(opened))
    position = next((at for at, it in replay.decisions.items() if it.step == call.number), None)
    if position is None:
        raise UsageError(f"step {call.number} is beyond the tokens that are read: see --max-tokens")
    return opened.nearest(replay.residuals(opened.manifest.layer)[position], count, replay.run)
