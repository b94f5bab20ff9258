"""The second stage of reading: from one raw or in-memory log to its trajectory."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from backtrail.errors import LogError
from backtrail.formats import labelled, native, registry
from backtrail.formats.builder import NotARun, RunBuilder
from backtrail.formats.entries import Entry, Skipped, Unreadable
from backtrail.formats.format import Format
from backtrail.formats.grouping import grouped
from backtrail.formats.layouts import layout_of
from backtrail.formats.limits import TOO_DEEP
from backtrail.formats.records import Places, RawLog, Record
from backtrail.formats.values import as_list, clean, plain, word
from backtrail.trajectory import Trajectory


def load(raw: RawLog) -> Entry | Skipped:
    """Parse one raw log. A log that cannot be read gives an `Unreadable` run."""
    places: Places = {}
    start = raw.records[0]
    run = RunBuilder(places, start.file, start.line)
    log, lost = [], []
    for record in raw.records:
        try:
            log.append(record.decode(places))
        except LogError as error:
            if not raw.line_based or len(raw.records) == 1:
                return Entry(_unreadable(raw.id, start, error))
            place = f"line {record.line}" if record.file == start.file else record.place
            run.warn(f"{place} was skipped: {error}")
            lost.append(record)
    run.incomplete = _too_much_lost(raw, lost) if lost else ""
    try:
        return _entry(log if raw.line_based else log[0], run, raw.id, start, raw.format)
    except NotARun:
        return Skipped(start.file, "no agent")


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
        layout = next(filter(None, map(layout_of, as_list(logs))), None)
    except (LogError, RecursionError) as error:
        return [_unreadable("run", start, error)]
    if layout and layout.format and layout.format.parts:
        return _parse_parts(as_list(logs), layout.format)
    several = isinstance(logs, list) and layout and layout.whole_runs
    named = {f"run#{n}": log for n, log in enumerate(logs, 1)} if several else {"run": logs}
    return [_entry(log, RunBuilder({}), name, start).run for name, log in named.items()]


def _parse_parts(values: list[Any], format: Format) -> list[Trajectory | Unreadable]:
    assert format.parts
    records = (Record("", 0, msgspec.json.encode(v)) for value in values for v in as_list(value))
    entries = (
        load(RawLog(f"run#{position}", run, line_based=True, format=format.name))
        for position, run in enumerate(grouped(records, format.parts), 1)
    )
    runs = [entry.run for entry in entries if isinstance(entry, Entry)]
    return runs or [Unreadable("run", "", "the log holds no steps", format.name)]


def _too_much_lost(raw: RawLog, lost: list[Record]) -> str:
    for record in lost:
        if record.fatal:
            return f"{record.place}: {record.error}"
    lines = Counter(record.file for record in raw.records)
    for file, count in Counter(record.file for record in lost).items():
        if 2 * count >= lines[file]:
            return f"{file}: {count} of its {lines[file]} lines could not be read"
    return ""


def _entry(log: Any, run: RunBuilder, default_id: str, start: Record, known: str = "") -> Entry:
    """Raises `NotARun` only for a part of a file, whose format is `known`."""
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
            format, log = _recognise(log, known)
            name = format.name
            lost = run.incomplete
            format.read(log, run)
            if run.incomplete != lost:
                run.incomplete = _placed(start, run.incomplete)
            found = run.finish(default_id, start.file, name)
    except (LogError, RecursionError) as error:
        if known and isinstance(error, NotARun):
            raise
        found = _unreadable(run.id or default_id, start, error, name)
    return Entry(replace(found, id=given_id) if given_id else found, label)


def _recognise(log: Any, known: str) -> tuple[Format, Any]:
    if known and (format := registry.named(known)):
        # Formats that share a container are told apart run by run.
        closer = format.parts and registry.detect(log)
        return closer if closer and closer.parts else format, log
    for candidate in (log, [log]):  # A single message is a log too.
        if format := registry.detect(candidate):
            return format, candidate
    raise LogError("the log holds no steps" if log == [] else registry.unknown_format())


def _unreadable(run_id: str, start: Record, error: Exception, format: str = "") -> Unreadable:
    cause = TOO_DEEP if isinstance(error, RecursionError) else str(error)
    return Unreadable(run_id, start.file, _placed(start, cause), format)


def _placed(start: Record, cause: str) -> str:
    return f"{start.place}: {cause}" if start.file else cause
