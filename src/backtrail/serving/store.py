"""What ties one request of a conversation to the next. It is on disk, to outlast a restart."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from backtrail.errors import BacktrailError
from backtrail.files import privately

Value = TypeVar("Value")

VERSION = 1
_DAY = 86_400
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value BLOB, day INTEGER);
CREATE TABLE IF NOT EXISTS waiting (digest TEXT, run TEXT, day INTEGER, PRIMARY KEY (digest, run));
CREATE INDEX IF NOT EXISTS waiting_run ON waiting (run);
PRAGMA user_version = {VERSION};
"""


class Store:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock, self._swept = folder / "server.sqlite", threading.Lock(), 0
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.close(privately(self._path, os.O_CREAT | os.O_EXCL))
            self._db = sqlite3.connect(self._path, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise BacktrailError(f"cannot keep state in {folder}: {error}") from None
        try:
            with self._held() as db:
                if db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                    raise BacktrailError(f"{self._path} needs a newer Backtrail")
                db.executescript(_SCHEMA)
        except BacktrailError:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def put(self, notes: Mapping[str, object]) -> None:
        rows = [(key, msgspec.json.encode(value), _today()) for key, value in notes.items()]
        with self._held() as db:
            db.executemany(
                "INSERT INTO notes VALUES (?1, ?2, ?3) ON CONFLICT (key)"
                " DO UPDATE SET value = ?2, day = ?3 WHERE value != ?2 OR day != ?3",
                rows,
            )

    def get(self, key: str, kind: type[Value]) -> Value | None:
        with self._held() as db:
            row = db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else None

    def expect(self, run: str, digests: Iterable[str]) -> None:
        """From now on, the run goes on from any one of these histories, and from no other."""
        with self._held() as db:
            db.execute("DELETE FROM waiting WHERE run = ?", (run,))
            rows = [(digest, run, _today()) for digest in set(digests)]
            db.executemany("INSERT INTO waiting VALUES (?, ?, ?)", rows)

    def claim(self, digest: str) -> str | None:
        """Take out the run that waits at this history. Two cannot be told apart, so neither is."""
        with self._held() as db:
            db.execute("BEGIN IMMEDIATE")
            runs = db.execute("SELECT run FROM waiting WHERE digest = ?", (digest,)).fetchall()
            db.executemany("DELETE FROM waiting WHERE run = ?", runs)
        return runs[0][0] if len(runs) == 1 else None

    def sweep(self, days: int) -> None:
        """At most once a day, delete what has been left alone for that long."""
        if self._swept != (today := _today()):
            self._swept = today
            with self._held() as db:
                db.execute("DELETE FROM notes WHERE day < ?", (today - days,))
                db.execute("DELETE FROM waiting WHERE day < ?", (today - days,))

    @contextmanager
    def _held(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise BacktrailError(f"{self._path}: {error}") from None


def _today() -> int:
    return int(time.time() // _DAY)
