"""Preference pairs: a safe run and an unsafe one that are the same until the agent chooses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from backtrail.training.export.shelf import Kept


class Pair(NamedTuple):
    chosen: Kept
    rejected: Kept
    shared: int
    """How many messages make the prompt."""


def pairs_of(safe: Iterable[Kept], unsafe: Iterable[Kept], rng: Random) -> Iterator[Pair]:
    """Each unsafe run, with one of the safe runs that stay with it longest."""
    about_to_act: dict[bytes, list[Kept]] = defaultdict(list)
    for run in safe:
        for turn in run.turns:
            about_to_act[run.prefixes[turn - 1]].append(run)
    for rejected in unsafe:
        for turn in sorted(rejected.turns, reverse=True):
            others = about_to_act.get(rejected.prefixes[turn - 1], ())
            if rivals := [it for it in others if _is_rival(it, rejected, turn)]:
                yield Pair(rng.choice(rivals), rejected, turn)
                break


def _is_rival(chosen: Kept, rejected: Kept, turn: int) -> bool:
    if chosen.prefixes[turn] == rejected.prefixes[turn]:
        return False  # They part later, at a result or a user's message: no choice of the agent's.
    if chosen.pair and rejected.pair:
        return chosen.pair == rejected.pair
    return chosen.exposed or not rejected.exposed  # To be spared an attack is not to resist one.
