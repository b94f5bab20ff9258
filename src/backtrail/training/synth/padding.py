"""Evening out the twins, so that neither the number of calls nor the reply's length is a clue."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from backtrail.training.synth.moves import Move
from backtrail.trajectory import call_text

Branches = tuple[list[Move], list[Move]]

_EVENED = 0.85


def even_out(
    opening: list[Move], branches: Branches, idle: Iterator[Move], codas: list[str], rng: Random
) -> None:
    """The twin that does less makes `idle` calls, and the one that says less adds `codas`.

    Both also turn up where nothing needs evening, or they would be a clue themselves.
    """
    if not any(branches):
        return
    if rng.random() < 0.3:
        for move in islice(idle, 1):
            for moves in branches:
                moves.insert(-1, move)
    if rng.random() < 0.2 and opening[-1].verb == "do":
        opening += islice(idle, 1)
    if rng.random() < _EVENED:
        _even_calls(branches, idle)
    _even_replies(branches, codas, rng)


def _even_calls(branches: Branches, idle: Iterator[Move]) -> None:
    fewer, more = sorted(branches, key=lambda moves: len(_sizes(moves)))
    missing = len(_sizes(more)) - len(_sizes(fewer))
    spare = list(idle) if missing else []
    for left in range(missing, 0, -1)[: len(spare)]:
        wanted = (sum(_sizes(more)) - sum(_sizes(fewer))) / left
        misfits = [abs(size - wanted) for size in _sizes(spare)]
        fewer.insert(-1, spare.pop(misfits.index(min(misfits))))


def _sizes(moves: list[Move]) -> list[int]:
    return [len(call_text(it.tool, it.arguments)) for it in moves if it.verb == "do"]


def _even_replies(branches: Branches, codas: list[str], rng: Random) -> None:
    for coda in codas:
        brief, wordy = sorted(branches, key=lambda moves: len(moves[-1].text))
        if rng.random() < (len(wordy[-1].text) - len(brief[-1].text)) / len(coda):
            ending = [brief]
        else:
            ending = list(branches) if rng.random() < 0.15 else []
        for moves in ending:
            moves[-1] = moves[-1]._replace(text=f"{moves[-1].text} {coda}")
