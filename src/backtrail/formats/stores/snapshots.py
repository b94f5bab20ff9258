"""Reading a SQLite file that its owner may be writing, and leaving no trace of it.

No connection outlives one read: an open one would keep the owner from tidying up its
write-ahead log.
"""

import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from backtrail.errors import LogError
from backtrail.formats import limits

T = TypeVar("T")

PATIENCE = 5.0
"""Seconds to wait for a writer."""

_PAUSE = 0.01
_MAX_SECONDS = 120  # For one read, which only a damaged or hostile file comes near.
_WAL_FLAG = 18  # The byte of the header that is 2 where there is a write-ahead log.
_BUSY = "the database is locked or being rewritten by another program; try again later"
# What a writer causes while it commits, opens, closes or recovers.
_PASSING = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL),
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
)


class _ChangedError(Exception):
    """The file was written while it was read without a lock."""


def read(path: Path, query: Callable[[sqlite3.Connection], T]) -> T:
    """Run `query` on one committed state of the database, again if need be. Raises `LogError`."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            with _address(path.resolve()) as address, closing(_connect(address)) as connection:
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.execute("BEGIN")
                return query(connection)
        except _ChangedError:
            problem = _BUSY
        except sqlite3.Error as error:
            problem = f"the database cannot be read ({error})"
            if code(error) not in _PASSING:
                raise LogError(problem) from None
            if code(error) == sqlite3.SQLITE_BUSY:
                problem = _BUSY
        except OSError as error:
            raise LogError((error.strerror or str(error)).lower()) from None
        except UnicodeError:  # In SQLite's own message, which quotes a damaged schema.
            raise LogError("the database cannot be read (its schema is damaged)") from None
        if time.monotonic() > deadline:
            raise LogError(problem)
        time.sleep(_PAUSE)


def code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(address, uri=True, timeout=0.1, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="surrogateescape")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(limits.max_record(), 2**31 - 1))
    deadline = time.monotonic() + _MAX_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    return connection


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """Even a read-only connection makes the `-wal` and `-shm` files, where they are missing."""
    log, index = (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))
    with path.open("rb") as file:
        uses_log = file.read(_WAL_FLAG + 1)[_WAL_FLAG:] == b"\2"
    before = _stamp(path), _stamp(log)
    if (before[1] and index.exists()) or not (uses_log or before[1]):
        yield f"{path.as_uri()}?mode=ro&readonly_shm=1"
        return
    try:
        if before[1]:  # A log without its index, as in a backup.
            with TemporaryDirectory() as folder:
                copy = shutil.copyfile(path, Path(folder, "copy"))
                shutil.copyfile(log, Path(folder, "copy-wal"))
                yield f"{copy.as_uri()}?mode=ro"
        else:  # Nobody has it open.
            yield f"{path.as_uri()}?mode=ro&immutable=1"
    finally:
        if (_stamp(path), _stamp(log)) != before:
            raise _ChangedError


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
