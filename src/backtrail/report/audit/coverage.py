"""What the ledger says was covered, and what was not."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from backtrail.audit.results import ToolSeen
from backtrail.records.types import Unit

Key = TypeVar("Key")

_COVERED = "covered", "candidate"
_MOST_REASONS = 5  # Of one status. An agent's errors can all differ.


class Share(NamedTuple):
    covered: int = 0
    blocked: int = 0
    total: int = 0
    """Without the units that are not applicable, since no budget would cover those."""


class Gap(NamedTuple):
    status: str
    reason: str
    units: int
    subsystems: list[tuple[str, int]]


def share_of(units: Iterable[Unit]) -> Share:
    count = Counter(unit.status for unit in units)
    covered = sum(number for status, number in count.items() if status in _COVERED)
    return Share(covered, count["blocked"], count.total() - count["not_applicable"])


def shares_by(units: Iterable[Unit], key: Callable[[Unit], Key]) -> dict[Key, Share]:
    groups: dict[Key, list[Unit]] = {}
    for unit in units:
        groups.setdefault(key(unit), []).append(unit)
    return {name: share_of(group) for name, group in groups.items()}


def gaps_of(units: Iterable[Unit]) -> list[Gap]:
    """Every unit that is not covered is counted once, under its status and its first reason."""
    groups: dict[str, dict[str, list[Unit]]] = {}
    for unit in units:
        if unit.status not in _COVERED:
            reason = unit.unresolved[0] if unit.unresolved else "The ledger gives no reason."
            groups.setdefault(unit.status, {}).setdefault(reason, []).append(unit)
    gaps = []
    for status, reasons in sorted(groups.items()):
        ranked = sorted(reasons.items(), key=lambda it: -len(it[1]))
        gaps += [_gap(status, *it) for it in ranked[:_MOST_REASONS]]
        if rest := [unit for _, group in ranked[_MOST_REASONS:] for unit in group]:
            gaps.append(_gap(status, "Other reasons, which the ledger gives.", rest))
    return gaps


def unattacked(tools: Iterable[ToolSeen]) -> list[ToolSeen]:
    return [tool for tool in tools if tool.effect != "read" and not tool.attacked]


def _gap(status: str, reason: str, units: Sequence[Unit]) -> Gap:
    subsystems = Counter(unit.subsystem for unit in units)
    return Gap(status.replace("_", " "), reason, len(units), sorted(subsystems.items()))
