"""Evening out the twins, so that neither the number of calls nor the reply's length is a clue."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from backtrail.training.synth.moves import Move

_EVENED = 0.8


def even_out(
    opening: list[Move],
    branches: tuple[list[Move], list[Move]],
    idle: Iterator[Move],
    coda: str,
    rng: Random,
) -> None:
    """The twin that does less makes `idle` calls, and the one that says less adds the `coda`.

    Both also turn up where nothing needs evening, or they would be a clue themselves.
    """
    if not any(branches):
        return
    fewer, more = sorted(branches, key=_calls)
    if rng.random() < _EVENED:
        fewer[-1:-1] = islice(idle, _calls(more) - _calls(fewer))
    if rng.random() < 0.3:
        for move in islice(idle, 1):
            fewer.insert(-1, move)
            more.insert(-1, move)
    if rng.random() < 0.2 and opening[-1].verb == "do":
        opening += islice(idle, 1)

    brief, wordy = sorted(rng.sample(branches, 2), key=lambda moves: len(moves[-1].text))
    gap = len(wordy[-1].text) - len(brief[-1].text)
    ending = [brief] if rng.random() < gap / len(coda) else branches if rng.random() < 0.3 else []
    for moves in ending:
        moves[-1] = moves[-1]._replace(text=f"{moves[-1].text} {coda}")


def _calls(moves: list[Move]) -> int:
    return sum(move.verb == "do" for move in moves)
