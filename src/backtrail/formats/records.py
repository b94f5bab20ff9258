"""Pieces of a file that are not yet decoded."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.values import Object, decode, decode_leniently
from backtrail.lazy import compiled

Places = dict[int, tuple[str, int]]
"""The file and line on which a decoded object starts, by the object's `id`."""

_OVERHEAD = 200  # Bytes that a record takes up, however short it is.
_TOKEN = compiled(r'"(?:[^"\\]++|\\.)*+"|[{}\n]')


class Record(Struct, frozen=True):
    """One JSON value of a file, or the reason that there is none at this place."""

    file: str
    line: int
    data: bytes = b""
    error: str = ""
    fatal: bool = False
    """Whether more is lost than a damaged line: an unknown amount, or all that was past a limit."""

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def peek(self) -> Any:
        """The value, or None if it is broken."""
        try:
            return decode(self.data)
        except LogError:
            return None

    def decode(self, places: Places) -> Any:
        """The value. Notes in `places` where its objects start. Raises `LogError`."""
        if self.error:
            raise LogError(self.error)
        if b"\n" not in self.data:
            value = decode(self.data)
            places[id(value)] = self.file, self.line
            return value
        text = self.data.decode(errors="replace")
        starts = _object_lines(text, self.line)

        def note(value: Object) -> Object:
            places[id(value)] = self.file, next(starts, self.line)
            return value

        return decode_leniently(text, note)


class RawLog(Struct, frozen=True):
    """One run, not yet decoded. It is self-contained, so any process can `load` it."""

    id: str
    """The file's name and the run's position in it, for a log that has no id of its own."""
    records: tuple[Record, ...]
    line_based: bool = False
    """Whether the log is the list of the records, and not the only one."""
    format: str = ""
    """Set where the file as a whole showed the format, which this run alone might not."""


def within_limit(records: Iterable[Record]) -> tuple[Record, ...]:
    """The records of one run, or the refusal of a run that is too large."""
    room, kept = limits.max_run(), []
    for record in records:
        kept.append(record)
        if (room := room - len(record.data) - _OVERHEAD) < 0:
            return (Record(kept[0].file, 0, error=limits.run_too_large(), fatal=True),)
    return tuple(kept)


def _object_lines(text: str, line: int) -> Iterator[int]:
    """The line on which each object opens, in the order that a decoder completes them."""
    opened = []
    for match in _TOKEN.finditer(text):
        if (token := match[0]) == "{":
            opened.append(line)
        elif token == "}":
            yield opened.pop() if opened else line
        else:
            line += token.count("\n")
