"""A scan's folder: its results, and what a later scan need not judge again."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import PathLike, atomic_write
from backtrail.parallel.build import build_id
from backtrail.scanning.referring import OVER_BUDGET
from backtrail.scanning.scanner import Outcome, Result, Scanned, Scanner

VERSION = 1
_RETENTION_DAYS = 30
_OPENING = b'{"backtrail_result":'

# The exclusive lock keeps a second scan out, and goes with the process that holds it.
_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
"""
_TABLES = f"""
CREATE TABLE IF NOT EXISTS judged (key BLOB PRIMARY KEY, setup TEXT, used REAL, result BLOB);
CREATE TEMP TABLE reported (result BLOB);
PRAGMA user_version = {VERSION};
"""


class ScanFolder:
    _db: sqlite3.Connection

    def __init__(self, path: PathLike, scanner: Scanner) -> None:
        self._path = Path(path)
        self._results = self._path / "results.jsonl"
        self._cache = self._path / "judged.sqlite"
        self._setup = f"{build_id()} {scanner.settings_id()}"
        self.files = (self._results, self._cache, self._path / "judged.sqlite-wal")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """What was judged is kept, even if the block fails."""
        self._prepare()
        try:
            connection = sqlite3.connect(self._cache, timeout=1, check_same_thread=False)
            with closing(connection) as self._db:
                self._db.executescript(_SETTINGS)
                if self._db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                    raise UsageError(
                        f"{self._path} was written by a newer Backtrail; upgrade this one"
                    )
                self._db.executescript(_TABLES)
                self._forget()
                yield
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise UsageError(f"another scan is using {self._path}") from None
            raise UsageError(f"{self._cache}: {error}; delete it to start afresh") from None

    @staticmethod
    def key(piece: formats.Piece) -> bytes:
        """Of a run's content and place, which are all that its result depends on."""
        return hashlib.sha256(msgspec.msgpack.encode(_hashable(piece))).digest()

    def recall(self, key: bytes) -> Scanned | None:
        row = self._db.execute("SELECT result FROM judged WHERE key = ?", (key,)).fetchone()
        try:
            known = msgspec.json.decode(row[0], type=Scanned) if row else None
        except (msgspec.DecodeError, TypeError):
            return None
        if known:
            self._db.execute("UPDATE judged SET used = ? WHERE key = ?", (time.time(), key))
        return known

    def keep(self, fresh: Iterable[tuple[bytes, Outcome]], reported: list[Outcome]) -> None:
        """Store a batch. What may go better in the next scan is not remembered."""
        encode = msgspec.json.encode
        rows = [
            (
                key,
                self._setup,
                time.time(),
                encode(Scanned(outcome.result, observed=outcome.observed)),
            )
            for key, outcome in fresh
            if isinstance(outcome, Scanned) and _is_final(outcome.result)
        ]
        lines = [(encode(o.result),) for o in reported if isinstance(o, Scanned)]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO judged VALUES (?, ?, ?, ?)", rows)
            self._db.executemany("INSERT INTO reported VALUES (?)", lines)

    def _prepare(self) -> None:
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._results.exists():
                with self._results.open("rb") as file:
                    if file.read(len(_OPENING)) not in (_OPENING, b""):
                        raise UsageError(f"{self._results} is not from a scan; use another folder")
            if not self._cache.exists():  # Opening it again would release this process's lock.
                os.close(os.open(self._cache, os.O_CREAT, 0o600))
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise UsageError(f"{self._path}: cannot write to this folder: {cause}") from None

    def _forget(self) -> None:
        """Results made under other settings go too: they may hold what should now be masked."""
        stale = self._setup, time.time() - _RETENTION_DAYS * 86_400
        with self._db:
            self._db.execute("DELETE FROM judged WHERE setup != ? OR used < ?", stale)

    def write_results(self) -> None:
        if not self._db.execute("SELECT 1 FROM reported").fetchone() and self._results.exists():
            return  # A scan of nothing is more likely a mistake than a reason to forget.
        with atomic_write(self._results) as file:
            for (result,) in self._db.execute("SELECT result FROM reported ORDER BY rowid"):
                file.write(b"%s%d,%s\n" % (_OPENING, VERSION, result[1:]))


def _is_final(result: Result) -> bool:
    return not (result.error or OVER_BUDGET in result.warnings)


def _hashable(piece: formats.Piece) -> object:
    # MessagePack takes bytes as they are, but not the huge integers that arguments may hold.
    return formats.encode(piece) if isinstance(piece, formats.Entry) else piece
