"""Backtrail's own format: JSON Lines of entries, exactly as they were read."""

from typing import Any

import msgspec
from msgspec import Struct

from backtrail.errors import LogError
from backtrail.formats.entries import Entry, Label, Unreadable
from backtrail.formats.limits import MAX_DEPTH
from backtrail.formats.values import Object, plain
from backtrail.trajectory import Trajectory

VERSION = 1
OPENING = b'{"backtrail_run":'
"""How every line that `encode` writes begins."""


class _Line(Struct, omit_defaults=True):
    backtrail_run: int
    """The format's version."""
    run: Trajectory | None = None
    unreadable: Unreadable | None = None
    label: Label | None = None


def encode(entry: Entry) -> bytes:
    """One line of Backtrail's own format, with its line feed."""
    if isinstance(entry.run, Trajectory):
        line = _Line(VERSION, run=entry.run, label=entry.label)
    else:
        line = _Line(VERSION, unreadable=entry.run, label=entry.label)
    return msgspec.json.encode(line) + b"\n"


def detect(record: Any) -> bool:
    return isinstance(record, dict) and "backtrail_run" in record


def decode(record: Object) -> Entry:
    version = record["backtrail_run"]
    if isinstance(version, int) and version > VERSION:
        raise LogError(
            f"written in version {version} of Backtrail's format, and this Backtrail reads "
            f"version {VERSION}; upgrade it"
        )
    try:
        # The envelope adds a few levels around arguments that were within the limit.
        line = msgspec.convert(plain(record, MAX_DEPTH + 4), _Line)
    except msgspec.ValidationError as error:
        raise LogError(f"not a valid Backtrail run ({error})") from None
    if line.unreadable:
        return Entry(line.unreadable, line.label)
    if not line.run or not line.run.steps:
        raise LogError("the log holds no steps")
    for number, step in enumerate(line.run.steps, 1):
        if step.number != number or not 0 <= step.answers < number:
            raise LogError(f"not a valid Backtrail run (step {number} is misnumbered)")
    return Entry(line.run, line.label)
