"""Opening a JSON file, and telling from its first records how its runs are laid out."""

import sys
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import LogError
from backtrail.formats import labelled, native, registry, streams
from backtrail.formats.format import Format
from backtrail.formats.framing import records
from backtrail.formats.records import Record
from backtrail.formats.values import clean
from backtrail.lazy import compiled

HEAD = 20
"""Records of a run that a format's hooks are shown."""

_PATIENCE = 1000  # Records that may pass before one of them shows the file to be a log.
_HEAD_BYTES = 8 << 20
# A captured stream may start with a few lines that its program printed for people.
_OPENS_AS_JSON = compiled(rb'\s*+[{\[]|(?:[^\n]{0,300}+\n){1,10}?\{"[^\n]*+\s++\{"')


class Layout(NamedTuple):
    whole_runs: bool
    """Whether each record is a whole run, and not a line or a part of one."""
    format: Format | None = None


class JsonFile:
    """A file whose first records have been read. `None` is standard input."""

    def __init__(self, path: Path | None, sniff: bool = False) -> None:
        self.path = path
        self.source = source_of(path)
        self.head: list[Record] = []
        self.layout: Layout | None = None
        self._rest = file_records(path, sniff)
        while not self.layout and self._extend_head(_PATIENCE):
            self.layout = layout_of(self.head[-1].peek())

    def __iter__(self) -> Iterator[Record]:
        return chain(self.head, self._rest)

    def close(self) -> None:
        self._rest.close()

    def opening(self) -> list[Any]:
        """The first records of its run, decoded, for a format's hooks to look at."""
        if self.layout and self.layout.whole_runs:
            return [self.head[-1].peek()]
        wanted = len(self.head) + HEAD
        while self._extend_head(wanted):
            pass
        return [record.peek() for record in self.head]

    def _extend_head(self, most: int) -> bool:
        held = len(self.head)
        if held < most and (held < 3 or sum(len(r.data) for r in self.head) < _HEAD_BYTES):
            self.head += islice(self._rest, 1)
        return len(self.head) > held


def source_of(path: Path | None) -> str:
    return clean(str(path or "<stdin>"))


def layout_of(value: Any) -> Layout | None:
    if native.detect(value) or labelled.detect(value):
        return Layout(whole_runs=True)
    if format := registry.detect(value):
        return Layout(whole_runs=not format.parts, format=format)
    format = registry.detect([value])
    return Layout(whole_runs=False, format=format) if format else None


def among_many(value: Any) -> bool | None:
    """Whether a list with this item may hold many runs, and not the messages of one."""
    if not (layout := layout_of(value)):
        return None
    return layout.whole_runs or bool(layout.format and layout.format.parts)


def file_records(path: Path | None, sniff: bool = False) -> Generator[Record, None, None]:
    """With `sniff`, none unless the file opens as JSON does."""
    source = source_of(path)
    try:
        if not (path or sys.stdin):
            raise LogError("standard input is closed")
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            chunks = streams.content(file)
            opening = next(chunks, b"")
            if not sniff or _OPENS_AS_JSON.match(opening):
                yield from records(chain([opening], chunks), source, among_many)
    except OSError as error:
        yield Record(source, 0, error=(error.strerror or str(error)).lower(), fatal=True)
    except (LogError, ValueError) as error:  # ValueError: a name that no file can have.
        yield Record(source, 0, error=str(error), fatal=True)
