"""Cutting a file into its JSON values, without keeping them decoded.

A container of many runs is opened and its items are streamed, so that it may be of any size
and a damaged item costs only itself.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.cursor import Cursor
from backtrail.formats.records import Record
from backtrail.formats.values import embedded

Opens = Callable[[Any], bool | None]
"""Whether an item shows that its container holds many runs; None if it does not tell."""

# Members that hold the runs of a document: Inspect's samples, and exported spans.
_BULK = ("samples", "resourceSpans", "resource_spans", "resourceLogs", "batches", "spans", "data")
_SMALL = 4 << 20
_PATIENCE = 20
_CUT_OFF = "the JSON is cut off"
_SKIM = msgspec.json.Decoder(msgspec.Raw)
_MEASURE = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len, strict=False)


class _LimitError(LogError):
    """The value may be sound, so losing it is worse than losing a damaged line."""


def records(chunks: Iterator[bytes], file: str, opens: Opens = lambda _: False) -> Iterator[Record]:
    """JSON Lines, pretty-printed documents and concatenated values, in any mixture."""
    cursor = Cursor(chunks)
    framer = _Framer(cursor, file, opens)
    while cursor.skip_gap():
        yield from framer.value()
    if cursor.failure:
        yield Record(file, cursor.line, error=cursor.failure, fatal=True)


class _Framer:
    def __init__(self, cursor: Cursor, file: str, opens: Opens) -> None:
        self._cursor = cursor
        self._file = file
        self._opens = opens
        self._limit = limits.max_record()
        self._small = min(_SMALL, self._limit)
        self._tried_line = 0

    def value(self) -> Iterator[Record]:
        """The records of the value that starts here."""
        first = self._cursor.peek(1)
        if first == b"[" and self._holds_runs(1):
            yield from self._items(self.value)
        elif record := self._whole_line():
            yield record
        elif first == b"{" and not self._ends_within(self._small) and (bulk := self._find_bulk()):
            yield from self._members(bulk)
        else:
            yield self._record()

    def _whole_line(self) -> Record | None:
        """The quick way, for a line that is exactly one strict JSON value."""
        cursor = self._cursor
        if self._tried_line == cursor.line:
            return None
        self._tried_line = cursor.line
        if not (size := cursor.line_size(self._small)):
            return None
        try:
            _SKIM.decode(data := cursor.peek(size))
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None
        cursor.advance(size)
        return Record(self._file, cursor.line, data)

    def _record(self, before: bytes = b"", after: bytes = b"") -> Record:
        cursor, line = self._cursor, self._cursor.line
        try:
            if cursor.peek(1) not in b"{[":  # The tail of a damaged line, or plain text.
                column = cursor.column + 1
                raise LogError(f"not valid JSON (expecting an object at column {column})")
            size = self._size(0, self._limit)
        except LogError as error:
            self._skip_damage()
            return Record(self._file, line, error=str(error), fatal=type(error) is _LimitError)
        data = before + cursor.peek(size) + after
        cursor.advance(size)
        return Record(self._file, line, data)

    def _size(self, start: int, limit: int) -> int:
        """Of the value at this offset. Raises `LogError`."""
        window = 1 << 12
        while True:
            text = self._cursor.text(min(window, limit), start)
            try:
                return _MEASURE.raw_decode(text)[1]
            except RecursionError:
                raise _LimitError(limits.TOO_DEEP) from None
            except json.JSONDecodeError as error:
                # The window may end inside a literal or an escape.
                at_end = error.pos > len(text) - 10 or error.msg.startswith("Unterminated")
                if not at_end or len(text) < min(window, limit):
                    raise LogError(_cause(error, self._cursor)) from None
            if window >= limit:
                raise _LimitError(limits.record_too_large())
            window *= 4  # Growing by a factor keeps the repeated attempts linear.

    def _ends_within(self, limit: int) -> bool:
        try:
            return bool(self._size(0, limit))
        except LogError:
            return False

    def _skip_damage(self) -> None:
        """Pass over this line, or all of a pretty-printed value, whose pieces are no records."""
        cursor, column = self._cursor, self._cursor.column
        if cursor.skip_line() in (b"{", b"[", b","):
            while first := cursor.skip_gap():
                if cursor.column < column or (cursor.column == column and first in b"{["):
                    return
                cursor.skip_line()

    def _holds_runs(self, start: int, before: bytes = b"", after: bytes = b"") -> bool:
        """Look ahead at the items of an array, from this offset on."""
        for _ in range(_PATIENCE):
            start = self._cursor.past_gap(start)
            try:
                size = self._size(start, self._limit)
            except LogError:
                if not (sibling := self._cursor.next_sibling(start, self._small)):
                    break
                start = sibling
                continue
            item = Record("", 0, before + self._cursor.peek(size, start) + after)
            if (verdict := self._opens(item.peek())) is not None:
                return verdict
            if (start := start + size) > self._small:
                break
        return False

    def _items(self, item: Callable[[], Iterator[Record]]) -> Iterator[Record]:
        """Open the array that starts here."""
        cursor, opened = self._cursor, self._cursor.line
        cursor.advance(1)
        while (first := cursor.skip_gap()) not in b"]":
            for record in item():
                if record.error and (record.line == opened or not cursor.skip_gap()):
                    # Whatever else the array held went with the rest of the line or the file.
                    yield Record(self._file, record.line, error=record.error, fatal=True)
                    return
                yield record
        if first:
            cursor.advance(1)
        elif not cursor.failure:
            yield Record(self._file, cursor.line, error=_CUT_OFF, fatal=True)

    def _find_bulk(self) -> int:
        """In the object that starts here, the offset of an array of runs; 0 if there is none."""
        start = 1
        try:
            while start < self._small:
                name, start = self._member(start)
                if name in _BULK and self._cursor.peek(1, start) == b"[":
                    before = self._cursor.peek(start + 1)
                    return start if self._holds_runs(start + 1, before, b"]}") else 0
                start += self._size(start, self._small)
        except LogError:
            pass
        return 0

    def _members(self, bulk: int) -> Iterator[Record]:
        """Open an object. Each item of its bulk becomes a copy of it that holds only that item."""
        cursor = self._cursor
        before = cursor.peek(bulk + 1).replace(b"\n", b" ")
        cursor.advance(bulk)
        try:
            while True:
                for record in self._items(lambda: iter([self._record(before, b"]}")])):  # noqa: B023
                    yield record
                    if record.fatal:
                        return
                if not (name := self._next_bulk()):
                    return
                before = b'{"%s":[' % name.encode()
        except LogError as error:
            yield Record(self._file, cursor.line, error=str(error))
            self._skip_damage()

    def _next_bulk(self) -> str:
        """Pass over an object's members up to another array of runs, or past its end."""
        cursor = self._cursor
        while cursor.skip_gap() != b"}":
            name, start = self._member(0)
            cursor.advance(start)
            if name in _BULK and cursor.peek(1) == b"[":
                return name
            cursor.advance(self._size(0, self._limit))
        cursor.advance(1)
        return ""

    def _member(self, start: int) -> tuple[str, int]:
        """The name of the member at this offset, and the offset of its value."""
        start = self._cursor.past_gap(start)
        size = self._size(start, self._small)
        colon = self._cursor.past_gap(start + size)
        if self._cursor.peek(1, colon) != b":":
            raise LogError("not valid JSON (expecting ':')")
        return str(embedded(self._cursor.text(size, start))), self._cursor.past_gap(colon + 1)


def _cause(error: json.JSONDecodeError, cursor: Cursor) -> str:
    line_start = error.pos - error.colno + 1
    ran_into_next_record = line_start and error.colno <= 3 and error.doc.startswith("{", line_start)
    if ran_into_next_record or error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
        return _CUT_OFF
    where = f"column {cursor.column + error.colno}"
    if error.lineno > 1:
        where = f"line {cursor.line + error.lineno - 1}, column {error.colno}"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at {where})"
