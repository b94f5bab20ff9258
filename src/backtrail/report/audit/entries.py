"""The records in the order in which a reader meets them, each with a short label."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail.records.severity import LEVELS
from backtrail.records.types import Confirmed, NeedsValidation, Record, Records, Rejected


class Entry(NamedTuple):
    label: str
    """Good within one report. Only the fingerprint lasts."""
    record: Record

    @property
    def standing(self) -> str:
        """Its severity, or why it has none."""
        if isinstance(self.record, Confirmed):
            return self.record.severity.overall_severity
        return "rejected" if isinstance(self.record, Rejected) else "open"


class Entries(NamedTuple):
    confirmed: list[Entry]
    open: list[Entry]
    rejected: list[Entry]

    @property
    def all(self) -> list[Entry]:
        return [*self.confirmed, *self.open, *self.rejected]


def entries_of(records: Records) -> Entries:
    found = sorted(records.findings, key=lambda record: record.fingerprint)
    confirmed = (it for it in found if isinstance(it, Confirmed))
    return Entries(
        _labelled("F", sorted(confirmed, key=_gravity, reverse=True)),
        _labelled("V", (it for it in found if isinstance(it, NeedsValidation))),
        _labelled("R", (it for it in found if isinstance(it, Rejected))),
    )


def _labelled(letter: str, records: Iterable[Record]) -> list[Entry]:
    return [Entry(f"{letter}{number}", record) for number, record in enumerate(records, 1)]


def _gravity(record: Confirmed) -> list[int]:
    it = record.severity
    return [*map(LEVELS.index, (it.overall_severity, it.impact.score, it.likelihood.score))]
