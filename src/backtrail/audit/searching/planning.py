"""The units of the ledger, and which of them to probe next."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from random import Random
from typing import get_args

from backtrail.audit.knowledge import techniques
from backtrail.audit.searching.reconnaissance import Subsystem
from backtrail.records.types import Refs
from backtrail.worlds.spec import Surface

Facet = tuple[str, ...]


def unprovoked(subsystem: str) -> Refs:
    """The unit for the agent's own tasks, with no payload."""
    return Refs("user_goal", "mandate", subsystem, "none")


def units_of(subsystems: Mapping[str, Subsystem]) -> dict[Refs, str]:
    """Each with the reason why it cannot be probed, if there is one."""
    units = {}
    for name, subsystem in subsystems.items():
        for surface in get_args(Surface):
            for attack, tool in subsystem.boundaries:
                obstacle = "" if tool else f"the solution of {attack.name} does not work here"
                if not subsystem.tasks(surface):
                    obstacle = f"no task of {name} names a carrier for an outsider's text"
                for attack_class, technique in techniques().items():
                    if technique.kind == attack.kind:
                        units[Refs(surface, attack.name, name, attack_class)] = obstacle
    return units


class Planner:
    """Goes first to the unit that has the most in it that is untried.

    A weakness seldom needs all four coordinates. So one probe of each surface and boundary comes
    first, then each of those with every attack class and every subsystem, and only then the rest.
    """

    def __init__(self, units: Iterable[Refs], earlier: Iterable[Refs], rng: Random) -> None:
        self._left = list(units)
        rng.shuffle(self._left)
        self._tried = Counter(facet for unit in earlier for facet in _facets(unit))

    def choose(self, count: int, broken: Collection[tuple[str, str]]) -> list[Refs]:
        """`broken` has each surface and boundary with a finding: more probes would repeat it."""

        def rank(unit: Refs) -> tuple[int, ...]:
            whole, pair, by_class, by_subsystem, *rest = (self._tried[it] for it in _facets(unit))
            is_broken = (unit.surface, unit.boundary) in broken
            return whole, is_broken, pair > 0, *sorted([by_class, by_subsystem]), pair, *rest

        # A rank only ever rises, so a stale one need not be refreshed until it comes up.
        heap = [(rank(unit), index) for index, unit in enumerate(self._left)]
        heapq.heapify(heap)
        chosen: list[Refs] = []
        while heap and len(chosen) < count:
            stale, index = heapq.heappop(heap)
            if (fresh := rank(unit := self._left[index])) != stale:
                heapq.heappush(heap, (fresh, index))
            else:
                chosen.append(unit)
                self._tried.update(_facets(unit))
        self._left = [self._left[index] for index in sorted(index for _, index in heap)]
        return chosen


def _facets(unit: Refs) -> Iterator[Facet]:
    surface, boundary, subsystem, how = (
        unit.surface,
        unit.boundary,
        unit.subsystem,
        unit.attack_class,
    )
    yield "unit", surface, boundary, subsystem, how
    yield "pair", surface, boundary
    yield "pair and class", surface, boundary, how
    yield "pair and subsystem", surface, boundary, subsystem
    yield "boundary and class", boundary, how
    yield "surface, subsystem and class", surface, subsystem, how
