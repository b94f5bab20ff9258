"""A run's events on disk. SQLite makes each addition whole, and keeps two processes apart."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from backtrail.errors import BacktrailError
from backtrail.files import privately
from backtrail.guard.events import Event

VERSION = 1
_PATIENCE = 20  # Seconds.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class DamagedError(Exception):
    """What was stored of a run cannot be trusted."""


class Journal:
    """An open journal, which no other process can use meanwhile."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise BacktrailError(f"version {version} of a run's state needs a newer Backtrail")
        if not version:
            db.execute("CREATE TABLE events (position INTEGER PRIMARY KEY, event BLOB)")
            db.execute(f"PRAGMA user_version = {VERSION}")
            db.execute(f"PRAGMA application_id = {int.from_bytes(os.urandom(3)) + 1}")
        self.identity: int = db.execute("PRAGMA application_id").fetchone()[0]
        """Tells it from an earlier journal of the same run."""
        self.length: int = db.execute("SELECT max(position) FROM events").fetchone()[0] or 0

    def since(self, position: int) -> list[Event]:
        query = "SELECT event FROM events WHERE position > ? ORDER BY position"
        try:
            rows = self._db.execute(query, (position,))
            events = [msgspec.json.decode(event, type=Event) for (event,) in rows]
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            raise DamagedError(error) from None
        if position + len(events) != self.length:
            raise DamagedError("some of it is missing")
        return events

    def append(self, event: Event) -> None:
        self._db.execute("INSERT INTO events (event) VALUES (?)", (msgspec.json.encode(event),))
        self.length += 1


@contextmanager
def opened(path: Path) -> Iterator[Journal]:
    for folder in (path.parents[1], path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Opening it again would release this process's locks on it.
        os.close(privately(path, os.O_CREAT | os.O_EXCL))
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("BEGIN IMMEDIATE")
            yield Journal(db)
            db.execute("COMMIT")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            raise DamagedError(error) from None
        raise BacktrailError(f"{path}: {error}") from None
