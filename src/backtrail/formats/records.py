"""Cutting a file into its top-level JSON values, without keeping them decoded."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from backtrail.errors import LogError
from backtrail.formats import streams
from backtrail.formats.values import TOO_DEEP, Object, decode, decode_leniently, lenient_decoder

Places = dict[int, tuple[str, int]]
"""The file and line on which a decoded object starts, by the object's `id`."""

_SKIM = msgspec.json.Decoder(msgspec.Raw)
_LENIENT = lenient_decoder()
_GAP = re.compile(r"[\s,\ufeff]*+")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\n]')


class Record(Struct, frozen=True):
    """One JSON value of a file, or the reason that there is none at this place."""

    file: str
    line: int
    data: bytes = b""
    error: str = ""
    fatal: bool = False
    """Whether the error ends the file, so that an unknown amount of it is lost."""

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

    def elements(self) -> Iterator["Record"]:
        """The items of an array, each as a record."""
        text = self.data.decode(errors="replace").strip()[1:-1]
        try:
            for start, end, line in _values(text, self.line):
                yield Record(self.file, line, text[start:end].encode())
        except RecursionError:
            yield Record(self.file, self.line, error=TOO_DEEP)
        except json.JSONDecodeError as error:
            yield Record(self.file, self.line, error=f"not valid JSON ({error.msg})")


class _Lines:
    """Numbered lines that can be put back. A failure to read ends them, and is kept."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._lines = streams.lines(chunks)
        self._returned: deque[bytes] = deque()
        self.number = 0
        self.failure = ""

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> bytes:
        try:
            line = self._returned.popleft() if self._returned else next(self._lines)
        except LogError as error:
            self.failure = str(error)
            raise StopIteration from None
        self.number += 1
        return line

    def put_back(self, lines: list[bytes]) -> None:
        self._returned.extendleft(reversed(lines))
        self.number -= len(lines)


def records(chunks: Iterator[bytes], file: str) -> Iterator[Record]:
    """JSON Lines, pretty-printed documents and concatenated values, in any mixture."""
    lines = _Lines(chunks)
    for line in lines:
        if not line or line.isspace():
            continue
        try:
            _SKIM.decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            yield from _irregular(line, lines, file)
        else:
            yield Record(file, lines.number, line)
    if lines.failure:
        yield Record(file, lines.number + 1, error=lines.failure, fatal=True)


def _irregular(opening: bytes, lines: _Lines, file: str) -> Iterator[Record]:
    """The values that start on a line which is not exactly one strict JSON value."""
    number, held = lines.number, [opening]
    while held:
        text, done = b"\n".join(held).decode(errors="replace"), 0
        try:
            for start, end, line in _values(text, number):
                if text[start] not in "{[":  # The tail of a damaged line, or plain text.
                    raise json.JSONDecodeError("Expecting an object", text, start)
                yield Record(file, line, text[start:end].encode())
                done = end
            return
        except RecursionError:
            yield Record(file, number + text.count("\n", 0, done), error=TOO_DEEP)
            return
        except json.JSONDecodeError as error:
            start = _skip_gap(text, done)
            cause = _cause(error, number + text.count("\n", 0, start), number)
            unfinished = error.pos >= len(text)
        number += text.count("\n", 0, start)
        held = text[start:].encode().split(b"\n")
        if done and len(held) > 1:
            lines.put_back(held)  # Start afresh, so that what follows is streamed again.
            return
        # Doubling keeps the repeated attempts at a long document linear.
        if not (unfinished and (more := list(islice(lines, max(len(held), 16))))):
            lines.put_back(held[1:])
            yield Record(file, number, error=cause)
            _skip_document(opening, lines)
            return
        held += more


def _cause(error: json.JSONDecodeError, opened: int, base: int) -> str:
    line = base + error.lineno - 1
    ran_into_next_record = line > opened and error.colno == 1 and error.doc[error.pos :][:1] == "{"
    if ran_into_next_record or error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
        return "the JSON is cut off"
    where = f"column {error.colno}" if line == opened else f"line {line}, column {error.colno}"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at {where})"


def _skip_document(opening: bytes, lines: _Lines) -> None:
    """Pass over the rest of a broken pretty-printed document: its pieces are not records."""
    if opening.rstrip().endswith((b"{", b"[", b",")):
        indent = opening.removesuffix(opening.lstrip())
        for line in lines:
            if line.removeprefix(indent)[:1] in (b"{", b"["):
                lines.put_back([line])
                return


def _values(text: str, line: int) -> Iterator[tuple[int, int, int]]:
    """The start, end and line of each of a run of JSON values."""
    counted = end = 0
    while (start := _skip_gap(text, end)) < len(text):
        line += text.count("\n", counted, start)
        counted, end = start, _LENIENT.raw_decode(text, start)[1]
        yield start, end, line


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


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
