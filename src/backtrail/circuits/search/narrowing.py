"""From the screen's scores to a few candidates.

Heads back each other up, so in the whole model many seem to matter little. The screen is
therefore repeated inside a subgraph that shrinks, and its scores are averaged.

A head that writes to the logits is always kept. One that only works against the answer
through other heads is not: those come in pairs that cancel, and would take up all the room.
"""

from math import inf

from torch import Tensor

from backtrail.circuits.circuit import Head
from backtrail.circuits.patching.study import Study

_SHRINK, _MEMORY = 0.7, 0.7
_WRITES = 0.05


def strongest(scores: Tensor, count: int) -> list[Head]:
    """`scores` is [layer, head]."""
    order = scores.flatten().argsort(descending=True, stable=True)
    return [divmod(it, scores.shape[1]) for it in order[:count].tolist()]


def narrowed(study: Study, scores: Tensor, count: int) -> list[Head]:
    writes = study.direct_effects()[:, :-1].abs() >= _WRITES
    size = scores.numel() // 2
    while size > count:
        study.report(f"{size} heads")
        subgraph = study.only(strongest(scores.masked_fill(writes, inf), size))
        scores = study.slopes(subgraph)[:, :-1].lerp(scores, _MEMORY)
        size = int(size * _SHRINK)
    return strongest(scores.masked_fill(writes, inf), count)
