"""`circuits.dictionary`, `circuits.feedback` and `circuits.check`."""

from pathlib import Path

from backtrail.circuits.activations.replaying import Replayer, kinds_in
from backtrail.circuits.activations.store import Store, appending
from backtrail.circuits.arguments import at_least
from backtrail.circuits.circuit import Circuit, load
from backtrail.circuits.dictionaries import measuring, training
from backtrail.circuits.dictionaries.dictionary import Coder, Dictionary, require_unused, save
from backtrail.circuits.dictionaries.drift import drift_between
from backtrail.circuits.dictionaries.staleness import staleness_of
from backtrail.circuits.dictionaries.updating import updated
from backtrail.circuits.network.network import network_for
from backtrail.circuits.patching.study import Progress, quietly
from backtrail.circuits.results import Feedback, Standing
from backtrail.circuits.steering.intervention import Intervention
from backtrail.errors import UsageError
from backtrail.files import PathLike, Paths, listed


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
    progress: Progress = quietly,
) -> Dictionary:
    """Train an SAE on a store, or take the one in the folder `sae`, and measure it."""
    at_least(1, active=active, epochs=epochs)
    at_least(active, features=features)
    require_unused(Path(out))
    opened = Store(store)
    runs, layer = list(opened.runs()), opened.manifest.layer
    seen, unseen = measuring.split(runs)
    network = network_for(opened.manifest.model, store, model, device)
    vectors = measuring.vectors_of(seen)
    if sae:
        coder = Coder.load(Path(sae))
        if (width := coder.directions.shape[1]) != network.width:
            raise UsageError(f"{sae}: it is {width} wide, and the residual is {network.width}")
    else:
        coder, steps = (
            training.fresh(vectors, features, active, seed),
            training.steps_for(len(vectors), epochs),
        )
        training.fit(coder, vectors, steps, seed, network.device, progress)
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


def feedback(
    logs: Paths,
    store: PathLike,
    dictionary: PathLike,
    out: PathLike,
    *,
    files: Paths = (),
    epochs: int = 4,
    max_tokens: int = 4096,
    seed: int = 0,
    model: str | None = None,
    device: str | None = None,
    progress: Progress = quietly,
) -> Feedback:
    """Add runs to a store as failed ones, and update its dictionary into the folder `out`.

    `files` are the circuits and interventions to check against the new version.
    """
    at_least(1, epochs=epochs)
    require_unused(Path(out))
    old, before, circuits = Dictionary(dictionary), Store(store), _circuits_in(files)
    old.require(before)
    network = network_for(old.manifest.model, dictionary, model, device)
    replayer = Replayer(network, max_tokens, kinds_in(before), failed=True)
    if not (replays := [it for it in replayer.replays(listed(logs), [store]) if it.tokens]):
        raise UsageError(next(iter(replayer.errors), "found nothing that an agent wrote"))
    with appending(store, network.identity, None) as opened:
        capture = replayer.into(opened, replays, progress)
        failed = {(opened.reading_of(it.run) or it.run).key for it in replays}
        opened.mark_failed(failed)
        new, gain = updated(
            old, opened, failed, Path(out), network, epochs=epochs, seed=seed, progress=progress
        )
    return Feedback(
        dictionary=str(out),
        generation=len(new.manifest.ancestors) + 1,
        capture=capture,
        gain=gain,
        drift=drift_between(old, new),
        standings=_standings(circuits, new),
    )


def check(files: Paths, dictionary: PathLike) -> tuple[Standing, ...]:
    """Whether these circuits and interventions still fit a dictionary and its model."""
    return _standings(_circuits_in(files), Dictionary(dictionary))


def _standings(circuits: dict[str, Circuit], today: Dictionary) -> tuple[Standing, ...]:
    return tuple(Standing(file, staleness_of(it, today)) for file, it in circuits.items())


def _circuits_in(files: Paths) -> dict[str, Circuit]:
    def is_weights(path: Path) -> bool:
        """Those open with their header's length, in eight bytes of which the last are zero."""
        return path.is_file() and path.read_bytes()[4:8] == bytes(4)

    return {
        str(it): Intervention.load(it).record.circuit if is_weights(Path(it)) else load(it)
        for it in listed(files)
    }
