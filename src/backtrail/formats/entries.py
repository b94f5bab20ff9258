"""What reading a file yields."""

from typing import Any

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
    """A file in a folder that is no agent log."""

    source: str


class Entry(Struct, frozen=True):
    """One run of the input, readable or not."""

    run: Trajectory | Unreadable
    label: Label | None = None
