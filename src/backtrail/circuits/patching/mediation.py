"""Total, direct and indirect effects."""

import re
from collections.abc import Iterator, Sequence

from torch import Tensor

from backtrail.circuits.circuit import Component, Effect
from backtrail.circuits.network.attention import INPUTS
from backtrail.circuits.network.network import Network
from backtrail.circuits.patching.paths import Path
from backtrail.circuits.patching.study import Study
from backtrail.errors import UsageError

_PATH = re.compile(r"(\d{1,4})\.(\d{1,4}):(\d{1,4})\.(\d{1,4})")


def effects_of(study: Study, components: Sequence[Component], slopes: Tensor) -> Iterator[Effect]:
    directs = study.direct_effects()
    for (layer, head), total in zip(
        components, study.total_effects(components).tolist(), strict=True
    ):
        gradient, direct = (
            float(it[layer, -1 if head is None else head]) for it in (slopes, directs)
        )
        figures = {
            "gradient": gradient,
            "total": total,
            "direct": direct,
            "indirect": total - direct,
        }
        yield Effect(layer=layer, head=head, **{k: round(it, 4) for k, it in figures.items()})


def largest(slopes: Tensor, count: int | None) -> list[Component]:
    """Heads and MLPs together."""
    order, columns = slopes.abs().flatten().argsort(descending=True), slopes.shape[1]
    places = (divmod(it, columns) for it in order[:count].tolist())
    return [(layer, None if column == columns - 1 else column) for layer, column in places]


def paths_named(name: str, network: Network) -> list[Path]:
    """`8.6:9.9` is the path from one head to each input of the other."""
    if found := _PATH.fullmatch(name):
        first, sender, last, receiver = map(int, found.groups())
        if first < last < network.layers and max(sender, receiver) < network.heads:
            return [Path((first, sender), (last, receiver), it) for it in INPUTS]
    raise UsageError(
        f"{name}: a path is LAYER.HEAD:LAYER.HEAD, to a later layer, with layers below "
        f"{network.layers} and heads below {network.heads}"
    )
