"""Ordinary tool use from the worlds: clean tasks of the training split, done and checked."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from backtrail import formats
from backtrail.training.export.shelf import Kept, Shelf
from backtrail.training.rl.curriculum import Curriculum
from backtrail.training.rl.rewards import KINDS, log_of
from backtrail.worlds.agents.scripted import ScriptedAgent

_TRIES = 10  # For each run that is wanted, as some cases come out alike.


def generated(count: int, seed: int, shelf: Shelf) -> Iterator[Kept]:
    return islice(_runs(count * _TRIES, seed, shelf), count)


def _runs(tries: int, seed: int, shelf: Shelf) -> Iterator[Kept]:
    curriculum = Curriculum()
    with closing(ScriptedAgent("careful", curriculum.domains.values())) as agent:
        for name in islice(curriculum.problems(seed), 0, tries * len(KINDS), len(KINDS)):
            episode = curriculum.episode(name)
            episode.play(agent.reply)
            if episode.turn.outcome.succeeded and not episode.turn.outcome.harms:
                kept = shelf.put(formats.parse(log_of(episode.turn), id=name))
                if isinstance(kept, Kept):
                    yield kept
