"""The next version of a dictionary, which has also learned from failed runs."""

from copy import deepcopy
from pathlib import Path

import torch

from backtrail.circuits.activations.store import Captured, Store
from backtrail.circuits.dictionaries import measuring, training
from backtrail.circuits.dictionaries.dictionary import Coder, Dictionary, save
from backtrail.circuits.network.network import Network
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.results import Gain

_GENTLE = 0.2
"""Of the rate that a new dictionary learns at."""


def updated(
    old: Dictionary,
    store: Store,
    failed: set[str],
    out: Path,
    network: Network,
    *,
    epochs: int,
    seed: int,
    progress: Progress,
) -> tuple[Dictionary, Gain]:
    """`failed` are the keys of the new runs. As many older tokens are rehearsed beside theirs."""
    runs = list(store.runs())
    seen, unseen = measuring.split(runs)
    new = [it for it in seen if it.run.key in failed]
    if not new:  # So few that all fell among the held-out runs.
        new, unseen = (
            [it for it in unseen if it.run.key in failed],
            [it for it in unseen if it.run.key not in failed] or unseen,
        )
    fresh, known = measuring.vectors_of(new), measuring.vectors_of(seen)
    coder = Coder(deepcopy(old.coder.sae))
    repeated = fresh[torch.arange(max(len(known), len(fresh))) % len(fresh)]
    steps = training.steps_for(2 * len(fresh), epochs)
    training.fit(
        coder, torch.cat([known, repeated]), steps, seed, network.device, progress, _GENTLE
    )
    living, manifest = measuring.usage_of(coder, runs, network), old.manifest
    made = save(
        out,
        coder,
        living,
        model=manifest.model,
        layer=manifest.layer,
        trained_on=len(known),
        quality=measuring.quality_of(coder, unseen, len(living), network, manifest.layer, progress),
        ancestors=(*manifest.ancestors, manifest.hash),
    )

    def explained(some: list[Captured]) -> tuple[float, float] | None:
        if not some:
            return None
        vectors = measuring.vectors_of(some)
        return measuring.explained(old.coder, vectors), measuring.explained(coder, vectors)

    taught = {it.run.key for it in new}
    return made, Gain(
        taught=explained(new),
        unseen_failed=explained([it for it in unseen if it.run.key in failed - taught]),
        unseen_others=explained([it for it in unseen if it.run.key not in failed]),
    )
