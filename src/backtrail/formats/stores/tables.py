"""A table with rows for many sessions, whose schema and content are not to be trusted."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.records import Record
from backtrail.formats.stores.snapshots import code
from backtrail.formats.values import Object, clean

_MILLISECONDS = 1e11  # No time in seconds is as large.


class TooLargeError(Exception):
    """A row expands past the limit on a record."""


class Run(NamedTuple):
    """A run that a database lists, and the way to read it later."""

    session: Any
    format: str
    records: Callable[[sqlite3.Connection], Iterable[Record]]


class Table(Struct, frozen=True):
    name: str
    columns: tuple[str, ...]
    """Those of the wanted columns that it has."""
    session: str
    order: str

    @classmethod
    def find(
        cls,
        connection: sqlite3.Connection,
        name: str,
        wanted: Iterable[str],
        session: str = "session_id",
        order: str = "id",
    ) -> "Table | None":
        """Views, virtual tables and computed columns are ignored: reading one runs its code."""
        stored = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage AND lower(name) = ?"
        if not connection.execute(stored, [name]).fetchall():
            return None
        present = {row[1].lower() for row in connection.execute(f"PRAGMA table_info({name})")}
        if session not in present:
            return None
        columns = tuple(column for column in wanted if column in present)
        return cls(name, columns, session, order if order in present else "_rowid_")

    def sessions(
        self, connection: sqlite3.Connection, time: str = "", since: float = 0
    ) -> list[Any]:
        """The sessions, less those whose rows are all older than `since` by the column `time`."""
        listing = f"FROM {self.name} GROUP BY 1 ORDER BY 1"
        if since and time in self.columns:
            with suppress(sqlite3.DatabaseError):  # The index may be sound where a row is not.
                rows = connection.execute(f"SELECT {self.session}, max({time}) {listing}")
                return [session for session, latest in rows if _epoch(latest) >= since]
        return [session for (session,) in connection.execute(f"SELECT {self.session} {listing}")]

    def records(
        self,
        connection: sqlite3.Connection,
        session: Any,
        source: str,
        encode: Callable[[Object], bytes],
    ) -> Iterator[Record]:
        """A session's rows in order. Each is fetched alone, so that damage costs only that row."""
        # Text that is not valid UTF-8 can be passed only as bytes.
        where = f"FROM {self.name} WHERE ({self.session} IS ? OR {self.session} = CAST(? AS TEXT))"
        is_text = isinstance(session, str)
        ids = [clean(session), _raw(session)] if is_text else [session, None]
        key, line = self._key(connection), 0
        listing = f"SELECT {key}, {self.order} {where} GROUP BY 1 ORDER BY 2, 1"
        fetch = f"SELECT {', '.join(self.columns)} {where} AND {key} IS ?"
        try:
            places = connection.execute(listing, ids).fetchall()
        except sqlite3.DatabaseError as error:
            yield _failure(source, 0, error, fatal=True)
            return
        for place, number in places:
            line = number if isinstance(number, int) and self.order == "id" else line + 1
            try:
                rows = connection.execute(fetch, [*ids, as_text(place)]).fetchall()
                if not rows:
                    raise LogError("the row is missing")
                for row in rows:
                    yield Record(source, line, encode(dict(zip(self.columns, row, strict=True))))
            except TooLargeError:
                yield _too_large(source, line)
            except LogError as error:
                yield Record(source, line, error=str(error))
            except sqlite3.DatabaseError as error:
                yield _failure(source, line, error)

    def _key(self, connection: sqlite3.Connection) -> str:
        try:
            connection.execute(f"SELECT _rowid_ FROM {self.name} LIMIT 0")
        except sqlite3.OperationalError:
            return self.order
        return "_rowid_"


def as_bytes(value: Any) -> bytes:
    """The JSON text in a column."""
    if not isinstance(value, str | bytes):
        raise LogError("the row is empty")
    return _raw(value) if isinstance(value, str) else value


def as_text(value: Any) -> Any:
    """A column's value, in one of JSON's types."""
    return as_bytes(value).decode(errors="replace") if isinstance(value, str | bytes) else value


def _epoch(time: Any) -> float:
    """Seconds, from any way of writing a time. What is unknown is taken to be recent."""
    if isinstance(time, int | float):
        return time / 1000 if time > _MILLISECONDS else time
    try:
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (TypeError, ValueError, OverflowError):
        return math.inf


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _failure(source: str, line: int, error: sqlite3.Error, fatal: bool = False) -> Record:
    if code(error) == sqlite3.SQLITE_TOOBIG:
        return _too_large(source, line)
    if code(error) != sqlite3.SQLITE_CORRUPT:
        raise error  # Not this row's fault.
    return Record(source, line, error="the database is corrupt here", fatal=fatal)


def _too_large(source: str, line: int) -> Record:
    return Record(source, line, error=limits.record_too_large(), fatal=True)
