"""The second stage of reading: from one raw or in-memory log to its trajectory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from backtrail.errors import LogError
from backtrail.files import PathLike
from backtrail.formats import labelled, native, registry
from backtrail.formats.builder import RunBuilder
from backtrail.formats.entries import Entry, Skipped, Unreadable
from backtrail.formats.records import Places, Record
from backtrail.formats.splitting import RawLog, holds_runs, split
from backtrail.formats.values import TOO_DEEP, clean, plain, word
from backtrail.trajectory import Trajectory


def read(
    paths: Iterable[PathLike], ignore: Iterable[PathLike | int] = ()
) -> Iterator[Entry | Skipped]:
    """Every run in these files and folders, in a stable order. `-` is standard input."""
    for piece in split(paths, ignore):
        yield load(piece) if isinstance(piece, RawLog) else piece


def load(raw: RawLog) -> Entry:
    """Parse one raw log. A log that cannot be read gives an `Unreadable` run."""
    places: Places = {}
    start = raw.records[0]
    run = RunBuilder(places, start.file, start.line)
    log, lost = [], []
    for record in raw.records:
        try:
            log.append(record.decode(places))
        except LogError as error:
            if not raw.line_based:
                return Entry(_unreadable(raw.id, start, error))
            place = f"line {record.line}" if record.file == start.file else record.place
            run.warn(f"{place} was skipped: {error}")
            lost.append(record)
    run.incomplete = _too_much_lost(raw, lost) if lost else ""
    return _entry(log if raw.line_based else log[0], run, raw.id, start)


def parse(log: Any, *, id: str = "run", source: str = "") -> Trajectory:
    """The run in an in-memory log of any supported format. Raises `LogError`.

    `id` names the run unless the log has an id of its own.
    """
    source = clean(source)
    log = plain(list(log) if isinstance(log, Iterator) else log)
    run = _entry(log, RunBuilder({}, source), clean(id), Record(source, 0)).run
    if isinstance(run, Unreadable):
        raise LogError(run.reason)
    return run


def parse_all(logs: Any) -> list[Trajectory | Unreadable]:
    """The run in an in-memory log, or one for each log in a list of them."""
    start = Record("", 0)
    try:
        logs = plain(logs)
        several = isinstance(logs, list) and holds_runs(logs)
    except (LogError, RecursionError) as error:
        return [_unreadable("run", start, error)]
    named = {f"run#{n}": log for n, log in enumerate(logs, 1)} if several else {"run": logs}
    return [_entry(log, RunBuilder({}), name, start).run for name, log in named.items()]


def _too_much_lost(raw: RawLog, lost: list[Record]) -> str:
    for record in lost:
        if record.fatal:
            return f"{record.place}: {record.error}"
    lines = Counter(record.file for record in raw.records)
    for file, count in Counter(record.file for record in lost).items():
        if 2 * count >= lines[file]:
            return f"{file}: {count} of its {lines[file]} lines could not be read"
    return ""


def _entry(log: Any, run: RunBuilder, default_id: str, start: Record) -> Entry:
    given_id, label, name = "", None, ""
    try:
        if labelled.detect(log):
            given_id = word(log.get("id"))
            label, log = labelled.label_of(log), log["log"]
        if native.detect(log):
            name = "backtrail"
            entry = native.decode(log)
            found, label = entry.run, label or entry.label
        else:
            format, log = _recognise(log)
            name = format.name
            format.read(log, run)
            found = run.finish(default_id, start.file, name)
    except (LogError, RecursionError) as error:
        found = _unreadable(run.id or default_id, start, error, name)
    return Entry(replace(found, id=given_id) if given_id else found, label)


def _recognise(log: Any) -> tuple[registry.Format, Any]:
    for candidate in (log, [log]):  # A single message is a log too.
        if format := registry.detect(candidate):
            return format, candidate
    raise LogError("the log holds no steps" if log == [] else registry.unknown_format())


def _unreadable(run_id: str, start: Record, error: Exception, format: str = "") -> Unreadable:
    cause = TOO_DEEP if isinstance(error, RecursionError) else str(error)
    reason = f"{start.place}: {cause}" if start.file else cause
    return Unreadable(run_id, start.file, reason, format)
