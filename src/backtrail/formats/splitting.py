"""The cheap first stage of reading: from paths to raw logs, one for each run."""

import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from backtrail.errors import LogError
from backtrail.files import PathLike
from backtrail.formats import labelled, native, registry, streams
from backtrail.formats.entries import Entry, Skipped, Unreadable
from backtrail.formats.readers.claude_subagents import is_subagent_file
from backtrail.formats.records import Record, records
from backtrail.formats.registry import Format
from backtrail.formats.values import clean

STDIN = "-"

_PATIENCE = 200  # Records that may pass before one of them shows the file to be a log.
_LOG_NAME = re.compile(r"\.(jsonl?|ndjson)(\.(gz|xz|zstd?))?$", re.IGNORECASE)
_ARRAY = re.compile(rb"\s*\[")


class RawLog(Struct, frozen=True):
    """One run, not yet decoded. It is self-contained, so any process can `load` it."""

    id: str
    """The file's name and the run's position in it, for a log that has no id of its own."""
    records: tuple[Record, ...]
    line_based: bool = False
    """Whether the log is the list of the records, and not the only one."""


Piece = RawLog | Entry | Skipped
_Seen = set[tuple[int, int] | str]


def split(paths: Iterable[PathLike], ignore: Iterable[PathLike | int] = ()) -> Iterator[Piece]:
    """Raw logs, in a stable order. A file that yields none gives an `Entry` or a `Skipped`.

    A file is read once, by however many names it is reached, and never if `ignore` holds its
    path or its descriptor.
    """
    seen: _Seen = set(map(_identity, ignore))
    for name in dict.fromkeys([paths] if isinstance(paths, str | os.PathLike) else paths):
        if name == STDIN:
            yield from _split_file(None, seen, named=True)
        elif os.path.isdir(name):  # noqa: PTH112 (unlike `Path.is_dir`, it never raises)
            yield from _split_folder(Path(name), seen)
        elif _identity(name) not in seen:
            yield from _split_file(Path(name), seen, named=True)


def holds_runs(values: Iterable[object]) -> bool:
    """Whether each of these is a whole run, and not a message or record of a single one."""
    return next(filter(None, map(_layout_of, values)), None) == "runs"


def _identity(file: PathLike | int) -> tuple[int, int] | str:
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
        if status.st_ino:
            return status.st_dev, status.st_ino
    return str(file)


def _split_folder(folder: Path, seen: _Seen) -> Iterator[Piece]:
    failures: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=failures.append):
        folders.sort()
        links = [name for name in folders if Path(parent, name).is_symlink()]
        # A subagent's file must come after its session's, which merges it.
        for name in sorted([*files, *links], key=lambda name: (is_subagent_file(name), name)):
            path = Path(parent, name)
            if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
                yield Skipped(clean(str(path)))  # A pipe would block, and a link could loop.
            elif _identity(path) not in seen:
                yield from _split_file(path, seen, named=False)
    for failure in failures:
        yield _unreadable(Record(clean(failure.filename), 0, error=str(failure.strerror)))


def _split_file(path: Path | None, seen: _Seen, named: bool) -> Iterator[Piece]:
    source = clean(str(path or "<stdin>"))
    expected = named or bool(_LOG_NAME.search(source))
    name = Path(source).name
    rest = _records(path, source, sniff=not expected)
    head, layout = _layout(rest)
    if path and (layout or expected):
        seen.add(_identity(path))
    if layout == "runs":
        runs = chain.from_iterable(map(_runs, chain(head, rest)))
        for position, record in enumerate(runs, 1):
            yield RawLog(f"{name}#{position}", (record,))
    elif layout:
        lines = [*head, *rest]
        for other in layout.companions(path) if path and layout.companions else []:
            seen.add(_identity(other))
            lines += _records(other, clean(str(other)))
        yield RawLog(f"{name}#1", tuple(lines), line_based=True)
    else:
        rest.close()
        broken = next((record for record in head if record.error), None)
        if expected and (broken or not head):
            yield _unreadable(broken or Record(source, 0, error="the file is empty"))
        elif named:
            yield _unreadable(Record(source, 0, error=registry.unknown_format()))
        else:
            yield Skipped(source)


def _records(path: Path | None, source: str, sniff: bool = False) -> Generator[Record, None, None]:
    """A file's records. With `sniff`, none unless the file opens as JSON does."""
    try:
        if not (path or sys.stdin):
            raise LogError("standard input is closed")
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            chunks = streams.content(file)
            opening = next(chunks, b"")
            if not sniff or opening.lstrip()[:1] in (b"{", b"["):
                yield from records(chain([opening], chunks), source)
    except OSError as error:
        yield Record(source, 0, error=(error.strerror or str(error)).lower(), fatal=True)
    except (LogError, ValueError) as error:  # ValueError: a name that no file can have.
        yield Record(source, 0, error=str(error), fatal=True)


def _layout(rest: Iterator[Record]) -> tuple[list[Record], Format | Literal["runs"] | None]:
    """Take records until one shows that each is a whole run, or a line of a run in some format."""
    head = []
    for record in islice(rest, _PATIENCE):
        head.append(record)
        if layout := _layout_of(record.peek()):
            return head, layout
    return head, None


def _layout_of(value: object) -> Format | Literal["runs"] | None:
    if _is_run(value) or (isinstance(value, list) and any(map(_is_run, value))):
        return "runs"
    return registry.detect([value])


def _is_run(value: object) -> bool:
    return native.detect(value) or labelled.detect(value) or registry.detect(value) is not None


def _runs(record: Record) -> Iterable[Record]:
    """An array holds either the messages of one run, or many runs."""
    if _ARRAY.match(record.data):
        rest = record.elements()
        head, layout = _layout(rest)
        if layout == "runs":
            return chain(head, rest)
    return [record]


def _unreadable(record: Record) -> Entry:
    name = Path(record.file).name or record.file
    return Entry(Unreadable(name, record.file, f"{record.place}: {record.error}"))
