"""From the screen's scores to a few candidates.

Heads back each other up, so in the whole model many seem to matter little. The screen is
therefore repeated inside a subgraph that shrinks, and its scores are averaged.

Of the heads that work against the answer, only those that write to the logits are kept. The
others come in pairs that cancel, and would take up the room of the heads that do the work.
"""

from math import inf

from torch import Tensor

from backtrail.circuits.circuit import Head
from backtrail.circuits.patching.study import Study

_SHRINK, _MEMORY = 0.7, 0.7
_OPPOSES = -0.05


def strongest(scores: Tensor, count: int) -> list[Head]:
    """`scores` is [layer, head]."""
    order = scores.flatten().argsort(descending=True, stable=True)
    return [divmod(it, scores.shape[1]) for it in order[:count].tolist()]


def narrowed(study: Study, scores: Tensor, count: int) -> list[Head]:
    opposes = study.direct_effects()[:, :-1] <= _OPPOSES
    size = scores.numel() // 2
    while size > count:
        study.report(f"{size} heads")
        subgraph = study.only(strongest(scores.masked_fill(opposes, inf), size))
        scores = study.slopes(subgraph)[:, :-1].lerp(scores, _MEMORY)
        size = int(size * _SHRINK)
    return strongest(scores.masked_fill(opposes, inf), count)
