"""What a reader provides. A log is a decoded JSON value, or the list of a run's records."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from backtrail.formats.builder import RunBuilder
from backtrail.formats.records import Record


class Part(NamedTuple):
    """A piece of one run, in a file that may hold pieces of many."""

    run: str
    """Parts of a file with the same `run` are read together. Empty: that of the part before."""
    value: Any
    conversation: str = ""
    """Runs of a file that name the same conversation, in any of their parts, are one run."""


class Format(Struct, frozen=True):
    """A reader is a module with functions of these names. It needs only the first two."""

    name: str
    detect: Callable[[Any], bool]
    """Whether a log is in this format. It may be asked about any JSON value."""
    read: Callable[[Any, RunBuilder], None]
    parts: Callable[[Any], Iterable[Part]] | None = None
    """Cuts up any one record of a file. `read` then gets the list of a run's parts."""
    companions: Callable[[Path, list[Any]], list[Path]] | None = None
    """Given a file and its first records: other files whose records belong to its run."""
    follows: Callable[[Path, list[Any]], bool] | None = None
    """Likewise: whether it is another file's companion or fork, and so is read after it."""
    origin: Callable[[list[Any]], str] | None = None
    """Given a file's first records: an id that it shares with its forks, and with no other."""
    opens: Callable[[Record], str] | None = None
    """Asked of each line, in case files were joined: the id of the run that it opens, if any."""
    extends: Callable[[Any, Any], bool] | None = None
    """Whether the second log is only a later state of the run that the first one holds."""

    @classmethod
    def of(cls, name: str, reader: object) -> "Format":
        hooks: dict[str, Any] = {h: getattr(reader, h, None) for h in cls.__struct_fields__[1:]}
        return cls(name, **hooks)
