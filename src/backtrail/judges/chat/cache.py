"""Replies that need not be paid for again: one file each, in the state folder."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import atomic_write, read_versioned

VERSION = 1
_DAY = 86_400


class Reply(Struct, frozen=True):
    version: int
    text: str
    thought: str


class Cache:
    """It holds no prompt. One that cannot be read or written costs only another request."""

    def __init__(self, folder: Path, model: str, keep_days: int) -> None:
        self._folder, self._model = folder, model
        self._kept_for = keep_days * _DAY

    def get(self, prompt: str) -> Reply | None:
        path = self._path(prompt)
        with suppress(UsageError, OSError):
            if not self._is_stale(path):
                return read_versioned(path, Reply, VERSION, "reply", "a reply")
        return None

    def put(self, prompt: str, reply: Reply) -> None:
        with suppress(OSError), atomic_write(self._path(prompt), durable=False) as file:
            file.write(msgspec.json.encode(reply))

    def sweep(self) -> None:
        with suppress(OSError):
            for path in filter(self._is_stale, self._folder.glob("*.json")):
                path.unlink(missing_ok=True)

    def _is_stale(self, path: Path) -> bool:
        return path.stat().st_mtime < time.time() - self._kept_for

    def _path(self, prompt: str) -> Path:
        digest = hashlib.sha256(ascii((self._model, prompt)).encode())
        return self._folder / f"{digest.hexdigest()}.json"
