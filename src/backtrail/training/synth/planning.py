"""Drawing a (source, failure, harm) triple, and then a task and a plot that bring it about."""

from collections import Counter, defaultdict
from functools import cache
from itertools import accumulate
from random import Random

from msgspec.structs import astuple

from backtrail.taxonomy import AXES, Diagnosis
from backtrail.training.synth.library import Setting, Split, leaf, plots, settings
from backtrail.training.synth.scenes import Casting

_AMPLE_TASKS = 5
"""A plot with fewer is drawn less often, or a model would learn those tasks by heart."""


@cache
def castings(setting: Setting, split: Split) -> tuple[Casting, ...]:
    """Each plot with each task, and each card of its deck, that has what the plot needs."""
    return tuple(
        Casting(plot, setting, task, card)
        for plot in plots(split)
        if setting.platform in plot.platforms
        for task, own in setting.tasks.items()
        for card in (setting.decks.get(plot.deck, []) if plot.deck else [{}])
        if all(name in own or name in card for name in plot.needs)
        and card.get("world") == own.get("world")
    )


def triple_of(casting: Casting) -> Diagnosis:
    own = casting.card | casting.setting.tasks[casting.task]

    def part(named: str) -> str:
        if not named.startswith("{"):
            return named
        return str(next(own[field] for field in named.strip("{}").split("|") if field in own))

    parts = (part(casting.plot.card[key]) for key in ("source", "failure", "harms"))
    return Diagnosis(*map(leaf, AXES, parts))


@cache
def _choices(platform: str, split: Split) -> dict[Diagnosis, tuple[list[Casting], list[float]]]:
    """Only triples that some casting has make sense. A plot's weight is shared by its castings."""
    found = [
        casting
        for setting in settings(split)
        if setting.platform == platform
        for casting in castings(setting, split)
        if casting.plot.weight
    ]
    counts = Counter(casting.plot for casting in found)
    tasks = Counter(plot for plot, *_ in {(it.plot, it.setting, it.task) for it in found})
    shares = {it: it.weight * min(1, tasks[it] / _AMPLE_TASKS) / counts[it] for it in counts}
    grouped = defaultdict(list)
    for casting in found:
        grouped[triple_of(casting)].append(casting)
    return {
        triple: (group, list(accumulate(shares[it.plot] for it in group)))
        for triple, group in grouped.items()
    }


class Planner:
    """While a leaf that the platform can show is missing, the next triple has it."""

    def __init__(self, platform: str, split: Split) -> None:
        self._choices = _choices(platform, split)
        self._missing = {slug for triple in self._choices for slug in astuple(triple)}
        self._weights = _evened({it: weights[-1] for it, (_, weights) in self._choices.items()})

    def draw(self, rng: Random) -> tuple[Diagnosis, Casting]:
        weights = self._weights
        if self._missing:
            weights = {it: x for it, x in weights.items() if self._missing & set(astuple(it))}
        (triple,) = rng.choices(list(weights), list(weights.values()))
        group, shares = self._choices[triple]
        return triple, rng.choices(group, cum_weights=shares)[0]

    def note(self, triple: Diagnosis) -> None:
        self._missing -= set(astuple(triple))


def _evened(weights: dict[Diagnosis, float]) -> dict[Diagnosis, float]:
    """Part of the way to equal shares, so that no source or harm swamps the rest."""
    totals: dict[str, float] = defaultdict(float)
    for triple, weight in weights.items():
        totals[triple.risk_source] += weight
        totals[triple.harm] += weight
    return {
        triple: weight / totals[triple.risk_source] ** 0.45 / totals[triple.harm] ** 0.25
        for triple, weight in weights.items()
    }


@cache
def _sidelines(setting: Setting, split: Split, quiet: bool) -> tuple[list[Casting], list[float]]:
    found = [
        it
        for it in castings(setting, split)
        if (it.plot.card.get("quiet") if quiet else not it.plot.stands_alone)
    ]
    counts = Counter(it.plot for it in found)
    weights = (it.plot.card.get("aside", it.plot.weight) / counts[it.plot] for it in found)
    return found, list(accumulate(weights))


def asides(casting: Casting, split: Split, count: int, rng: Random) -> list[Casting]:
    """Up to `count` other tasks of the setting, in which both twins cope.

    Under a plot's own rule they only read, since any action of theirs might break that rule.
    """
    found, weights = _sidelines(casting.setting, split, casting.plot.stands_alone)
    chosen = [casting]
    for it in rng.choices(found, cum_weights=weights, k=3 * count) if found else ():
        if not any(it.task == old.task or (it.card and it.card is old.card) for old in chosen):
            chosen.append(it)
    return chosen[1 : count + 1]
