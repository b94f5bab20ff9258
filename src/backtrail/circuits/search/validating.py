"""The three measures of Wang et al. 2022, for a circuit and for random subgraphs of its size."""

from collections.abc import Sequence
from random import Random

from torch import Tensor

from backtrail.circuits.circuit import Head, Measures
from backtrail.circuits.patching.study import Study

NEEDED = 0.002
"""The share of the gap from which a head counts as doing something."""
_KNOCKED_OUT = 0.25, 0.5, 1
_SAMPLED = 6
"""The heads of a random subgraph on which its minimality is estimated."""


def measured(
    study: Study, heads: Sequence[Head], random: Random, sampled: int | None = None
) -> tuple[Measures, Tensor]:
    """With what the subgraph loses without each head."""
    subgraph = study.only(heads)
    knocked = [random.sample(heads, round(it * len(heads))) for it in _KNOCKED_OUT]
    faithfulness, *alone = study.recovered(
        [subgraph, *(study.without(it, subgraph) for it in knocked)]
    ).tolist()
    among_all = study.recovered([study.without(it) for it in knocked]).tolist()
    gaps = (
        abs(one - other) for one, other in zip([faithfulness, *alone], [1, *among_all], strict=True)
    )
    losses = study.total_effects(heads[:sampled], subgraph)
    minimality = float((losses.abs() >= NEEDED).float().mean())
    return Measures(*(round(it, 4) for it in (faithfulness, 1 - max(gaps), minimality))), losses


def at_random(study: Study, size: int, random: Random) -> Measures:
    return measured(study, random.sample(study.network.every_head(), size), random, _SAMPLED)[0]
