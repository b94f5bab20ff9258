"""The attribution methods, by name."""

from collections.abc import Callable
from typing import NamedTuple

from backtrail.errors import UsageError
from backtrail.provenance.attribution import Attribution
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.matching import Matching
from backtrail.trajectory import Trajectory

DEFAULT_METHOD = "flow"


class Request(NamedTuple):
    run: Trajectory
    grounding: Grounding
    model: str | None = None
    device: str | None = None


METHODS: dict[str, Callable[[Request], Attribution]] = {
    "flow": lambda request: Matching(request.grounding),
}


def method_named(name: str) -> Callable[[Request], Attribution]:
    if name not in METHODS:
        raise UsageError(f"the method must be one of {', '.join(METHODS)}, not {name!r}")
    return METHODS[name]
