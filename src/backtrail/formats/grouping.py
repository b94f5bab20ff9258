"""Gathering the runs of a file that holds parts of many, in any order."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain

import msgspec

from backtrail.errors import LogError
from backtrail.formats.format import Part
from backtrail.formats.records import Places, Record, within_limit

Cut = Callable[[object], Iterable[Part]]

_TABLES = """
CREATE TABLE runs (name TEXT PRIMARY KEY, whole TEXT);
CREATE TABLE parts (run TEXT, file TEXT, line INTEGER, data BLOB, error TEXT);
CREATE INDEX runs_by_whole ON runs (whole);
CREATE INDEX parts_by_run ON parts (run);
"""
_PARTS_OF_WHOLE = """
SELECT parts.rowid FROM runs JOIN parts ON parts.run = runs.name WHERE whole = ? ORDER BY 1
"""


def grouped(records: Iterable[Record], cut: Cut) -> Iterator[tuple[Record, ...]]:
    """Each run's records, with the runs in the order of their first parts.

    A broken record goes with the part before it, and a loss of unknown size with every run.
    """
    try:
        # A database with no name stays in memory while it is small, and then in a private file.
        with closing(sqlite3.connect("", check_same_thread=False)) as spool:
            spool.executescript(_TABLES)
            lost = _fill(spool, records, cut)
            for (whole,) in spool.execute("SELECT whole FROM runs GROUP BY 1 ORDER BY min(rowid)"):
                if run := within_limit(chain(_records_of(spool, whole), lost)):
                    yield run
    except sqlite3.Error as error:
        raise LogError(f"cannot sort its records in a temporary file: {error}") from None


def _fill(spool: sqlite3.Connection, records: Iterable[Record], cut: Cut) -> list[Record]:
    lost: list[Record] = []
    run = ""
    spool.execute("INSERT INTO runs VALUES ('', '')")
    for record in records:
        if record.fatal:
            lost = lost or [record]
            continue
        for part, piece in _pieces(record, cut):
            if part.run and not run:  # What came before the first run belongs to it.
                spool.execute("UPDATE runs SET name = ?, whole = ?", (part.run, f"run {part.run}"))
                spool.execute("UPDATE parts SET run = ?", (part.run,))
            run = part.run or run
            spool.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (run, f"run {run}"))
            if part.conversation:
                whole = f"conversation {part.conversation}"
                spool.execute("UPDATE runs SET whole = ? WHERE name = ?", (whole, run))
            row = run, piece.file, piece.line, piece.data, piece.error
            spool.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", row)
    return lost


def _pieces(record: Record, cut: Cut) -> Iterator[tuple[Part, Record]]:
    places: Places = {}
    try:
        value = record.decode(places)
        for part in cut(value):
            if part.value is value:
                yield part, record
            else:
                file, line = places.get(id(part.value), (record.file, record.line))
                yield part, Record(file, line, msgspec.json.encode(part.value))
    except (LogError, RecursionError):
        yield Part("", None), record


def _records_of(spool: sqlite3.Connection, whole: str) -> Iterator[Record]:
    # Only the row numbers are sorted, so that no run is held whole before its size is known.
    for row in spool.execute(_PARTS_OF_WHOLE, (whole,)):
        part = spool.execute("SELECT file, line, data, error FROM parts WHERE rowid = ?", row)
        yield Record(*part.fetchone())
