"""Whether a circuit, and so any intervention on it, still fits today's dictionary."""

from backtrail.circuits.circuit import Circuit
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.dictionaries.drift import drift_between
from backtrail.circuits.results import KEPT
from backtrail.errors import UsageError

_MOST_MOVED = 0.25
"""Of the effect of a circuit's features."""


def staleness_of(circuit: Circuit, today: Dictionary) -> str | None:
    """Why it is stale, if it is. One that was found by gradients rests on no dictionary."""
    if circuit.model.hash != today.manifest.model.hash:
        return f"it was made with the model {circuit.model}, and not {today.manifest.model}"
    if circuit.model.is_set_up_unlike(today.manifest.model):
        return f"it was made with another config or chat template of {circuit.model}"
    if not (link := circuit.dictionary) or link.hash == today.manifest.hash:
        return None
    try:
        if (old := Dictionary(link.path)).manifest.hash != link.hash:
            return f"{link.path} is no longer its dictionary, so its features cannot be matched"
        matches = drift_between(old, today).matches
    except UsageError as error:
        return f"its features cannot be matched: {error}"
    effects = {it.number: abs(it.effect) for it in circuit.features}
    moved = [it for it in effects if matches.get(it, (0, 0))[1] < KEPT]
    if (share := sum(effects[it] for it in moved) / (sum(effects.values()) or 1)) <= _MOST_MOVED:
        return None
    return (
        f"{len(moved)} of its {len(effects)} features have moved, with {share:.0%} of their effect"
    )
