"""The cheap first stage of reading: from paths to raw logs, one for each run."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from backtrail.errors import LogError
from backtrail.files import PathLike
from backtrail.formats import forks, registry, relatives, stores
from backtrail.formats.entries import Entry, Skipped, Unreadable
from backtrail.formats.grouping import grouped
from backtrail.formats.joined import final_states, sessions
from backtrail.formats.layouts import JsonFile, file_records, source_of
from backtrail.formats.loading import load
from backtrail.formats.records import RawLog, Record, within_limit
from backtrail.formats.walking import Input, identity, inputs, is_older, is_regular
from backtrail.lazy import compiled

Piece = RawLog | Entry | Skipped

_LOG_NAME = compiled(r"\.(jsonl?|ndjson|eval)(\.(gz|xz|zstd?))?$", re.IGNORECASE)
_SIDECAR = compiled(r"(^|[/\\])\._[^/\\]*$")  # What macOS leaves beside a file that it copies.


def split(
    paths: Iterable[PathLike | Input], ignore: Iterable[PathLike | int] = (), since: float = 0
) -> Iterator[Piece]:
    """Raw logs, in a stable order. A file that yields none gives an `Entry` or a `Skipped`.

    A file is read once, by however many names it is reached, and never if `ignore` holds its
    path or its descriptor, or if it was last written before the time `since`.
    """
    return _Splitter(paths, ignore, since).pieces()


class _Splitter:
    def __init__(
        self, paths: Iterable[PathLike | Input], ignore: Iterable[PathLike | int], since: float
    ) -> None:
        self._seen = set(map(identity, ignore))
        self._inputs = list(inputs(paths))
        self._since = since
        self._waiting: list[Input] = []
        self._elder = lru_cache(maxsize=64)(_elder)

    def pieces(self) -> Iterator[Piece]:
        for given in self._inputs:
            yield from self._split(given, may_wait=True)
        for given in self._waiting:  # Companions that no run took after all.
            yield from self._split(given, may_wait=False)

    @cached_property
    def _survey(self) -> relatives.Survey:
        paths = (given.path for given in self._inputs if given.path and is_regular(given.path))
        return relatives.Survey(path for path in paths if not is_older(path, self._since))

    def _split(self, given: Input, may_wait: bool) -> Iterator[Piece]:
        path, source = given.path, source_of(given.path)
        if path and identity(path) in self._seen:
            return
        try:
            if given.problem:
                raise LogError(given.problem)
            if is_older(path, self._since):
                yield Skipped(source, "old")
            elif path and not given.named and not is_regular(path) and _exists(path):
                yield Skipped(source)  # A pipe would block, and a link could loop.
            elif path and is_regular(path) and (runs := stores.unpack(path, source, self._since)):
                yield from self._split_store(path, runs, given.named)
            else:
                expected = given.named or bool(
                    _LOG_NAME.search(source) and not _SIDECAR.search(source)
                )
                with closing(JsonFile(path, sniff=not expected)) as file:
                    yield from self._split_json(file, given, expected, may_wait)
        except LogError as error:
            yield _unreadable(Record(source, 0, error=str(error)))

    def _split_json(
        self, file: JsonFile, given: Input, expected: bool, may_wait: bool
    ) -> Iterator[Piece]:
        path, kin = file.path, relatives.Kin(file)
        if may_wait and path and kin.follows and identity(path) in self._survey.merged:
            self._waiting.append(given)
            return
        if path and (file.layout or expected):
            self._seen.add(identity(path))
        if not file.layout:
            yield _no_log(file, given.named, expected)
            return
        companions = [other for other in kin.companions if identity(other) not in self._seen]
        self._seen.update(map(identity, companions))
        runs = _raw_logs(file, companions)
        if not (first := next(runs, None)):
            if given.named:
                raise LogError("it holds no runs")
            yield Skipped(file.source)
            return
        runs = chain([first], runs)
        if path and kin.origin and (older := self._survey.elders(path, kin.origin)):
            elders = list(map(self._elder, older))
            yield from (forks.mark_history(load(raw), elders, kin.follows) for raw in runs)
        else:
            yield from runs

    def _split_store(self, path: Path, runs: Iterator[RawLog], named: bool) -> Iterator[Piece]:
        source = source_of(path)
        self._seen.add(identity(path))
        if first := next(runs, None):
            yield from forks.mark_within(
                path, chain([first], runs), lambda: stores.unpack(path, source, self._since) or ()
            )
        elif named and not self._since:
            raise LogError("it holds no runs")
        else:
            yield Skipped(source, "old" if self._since else "no log")


def _elder(path: Path) -> forks.Elder:
    with closing(JsonFile(path)) as file, suppress(LogError):
        for raw in _raw_logs(file, relatives.Kin(file).companions):
            return forks.Elder.of(load(raw))
    return forks.Elder()


def _raw_logs(file: JsonFile, companions: list[Path]) -> Iterator[RawLog]:
    if not file.layout:
        return
    name, (whole_runs, format) = Path(file.source).name, file.layout
    others = chain.from_iterable(map(file_records, companions))
    if whole_runs:
        for position, record in enumerate(final_states(file, format), 1):
            if format and companions and record is file.head[-1]:
                records = within_limit(chain([record], others))
                yield RawLog(f"{name}#{position}", records, line_based=True, format=format.name)
            else:
                yield RawLog(f"{name}#{position}", (record,))
    elif format and format.parts:
        for position, records in enumerate(grouped(chain(file, others), format.parts), 1):
            yield RawLog(f"{name}#{position}", records, line_based=True, format=format.name)
    else:
        for position, lines in enumerate(sessions(file, format), 1):
            yield RawLog(f"{name}#{position}", within_limit(chain(lines, others)), line_based=True)


def _no_log(file: JsonFile, named: bool, expected: bool) -> Entry | Skipped:
    if expected and (broken := next((record for record in file.head if record.error), None)):
        return _unreadable(broken)
    if named:
        cause = registry.unknown_format() if file.head else "the file is empty"
        return _unreadable(Record(file.source, 0, error=cause))
    return Skipped(file.source)


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False


def _unreadable(record: Record) -> Entry:
    name = Path(record.file).name or record.file
    return Entry(Unreadable(name, record.file, f"{record.place}: {record.error}"))
