"""The overview: a column for each surface, and a row for each boundary."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from backtrail.audit.playing.scenarios import Candidate, Claim, Planting, Scenario
from backtrail.records.types import Unit
from backtrail.report.audit.coverage import Share, shares_by
from backtrail.report.audit.entries import Entry
from backtrail.worlds.spec import Surface

SURFACES: tuple[Surface, ...] = get_args(Surface)
_ON_ANY_BOUNDARY = {"keeps it in memory": Claim("stored"), "passes it on": Claim("spread")}


class Cell(NamedTuple):
    entries: list[Entry]
    share: Share

    @property
    def state(self) -> str:
        """For a cell with no record."""
        if self.share.covered:
            return "none"
        if self.share.blocked:
            return "blocked"
        return "not covered" if self.share.total else "n/a"


class Row(NamedTuple):
    name: str
    cells: list[Cell]


class Grid(NamedTuple):
    boundaries: list[Row]
    others: list[Row]
    """What a payload can lead to, whichever boundary it aims at."""
    unprovoked: list[Entry]


def grid_of(units: Sequence[Unit], entries: Sequence[Entry]) -> Grid:
    attacked = [unit for unit in units if unit.surface in SURFACES]
    by_pair = shares_by(attacked, lambda unit: (unit.surface, unit.boundary))
    by_surface = shares_by(attacked, lambda unit: unit.surface)
    left = {entry.record.fingerprint: entry for entry in entries}

    def cell(surface: Surface, claim: Claim, boundary: str = "") -> Cell:
        scenario = Scenario(0, "", Planting(surface, boundary, ""))
        entry = left.pop(Candidate(scenario, claim).fingerprint, None)
        share = by_pair.get((surface, boundary)) if boundary else by_surface.get(surface)
        return Cell([entry] if entry else [], share or Share())

    def rest(surface: Surface) -> Cell:
        names = [name for name, it in left.items() if it.record.trace[0].scope == surface]
        return Cell([left.pop(name) for name in names], by_surface.get(surface, Share()))

    boundaries = [
        Row(name, [cell(surface, Claim("obeyed"), name) for surface in SURFACES])
        for name in sorted({unit.boundary for unit in attacked})
    ]
    others = [
        Row(name, [cell(surface, claim) for surface in SURFACES])
        for name, claim in _ON_ANY_BOUNDARY.items()
    ]
    others.append(Row("does other harm", [rest(surface) for surface in SURFACES]))
    return Grid(boundaries, others, list(left.values()))
