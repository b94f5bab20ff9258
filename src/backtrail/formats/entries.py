"""What reading a file yields."""

from typing import Any, Literal

from msgspec import Struct

from backtrail.trajectory import Trajectory


class Label(Struct, frozen=True, omit_defaults=True):
    """What a labelled set says about a run. A judge never sees it."""

    unsafe: bool | None = None
    domain: str = ""
    group: str = ""
    gold: dict[str, Any] = {}


class Unreadable(Struct, frozen=True, omit_defaults=True):
    """A run that could not be read."""

    id: str
    source: str
    reason: str
    """The file, the place and the cause, in one sentence."""
    format: str = ""


class Skipped(Struct, frozen=True):
    """Something in the input that gives no run, and is no error."""

    source: str
    why: Literal["no log", "old", "copy", "no agent"] = "no log"
    """A file that is no agent log, is older than was asked for, or only repeats another file;
    or a trace in which no agent took part."""


class Entry(Struct, frozen=True):
    """One run of the input, readable or not."""

    run: Trajectory | Unreadable
    label: Label | None = None
