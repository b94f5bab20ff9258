"""A run's state as it was in memory, so that a hook need not go through the run again.

It is only a cache of the journal, for one build and one policy. It is a pickle, because nothing
else loads the engine's graph of objects in time, and it can name none but the engine's classes.
"""

import hashlib
import io
import os
import pickle
import sys
import zlib
from pathlib import Path
from typing import Any

import msgspec

from backtrail.files import atomic_write
from backtrail.guard.watching.watch import Watch
from backtrail.judges import EvidenceJudge

_CONTAINERS = {
    *(("builtins", name) for name in ("dict", "frozenset", "list", "set")),
    *(("collections", name) for name in ("Counter", "defaultdict", "deque")),
}
# Creating an object of any class in these modules and packages has no effect outside it.
_INERT = tuple(
    f"backtrail.{name}."
    for name in (
        *("evidence", "findings", "judges", "policy.settings", "privacy", "provenance.flow"),
        *("provenance.index", "taxonomy", "text", "trajectory", "guard.decision", "guard.events"),
        *(f"guard.watching.{name}" for name in ("calls", "deciding", "seen", "watch")),
    )
)
_IRRELEVANT = ("__pycache__", "cli", "examples", "formats", "report", "serving", "training")
_FUNCTIONS = {("backtrail.text.encodings", name) for name in ("concealed", "standardised")}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _CONTAINERS | _FUNCTIONS:
            return super().find_class(module, name)
        if f"{module}.".startswith(_INERT) and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a run's state")


class Snapshot:
    def __init__(self, path: Path, judge: EvidenceJudge) -> None:
        self._path = path
        setup = msgspec.json.encode((_build(), judge.weights, judge.policy))
        self._setup = hashlib.sha256(setup).hexdigest().encode()

    def load(self, journal: int) -> tuple[Watch, int] | None:
        """The state, and how many events of that journal led to it."""
        try:
            with self._path.open("rb") as file:
                seal, data = file.readline(), file.read()
            if seal != self._seal(journal, data):
                return None
            watch, position = _Unpickler(io.BytesIO(data)).load()
        except Exception:
            return None
        return watch, position

    def save(self, journal: int, watch: Watch, position: int) -> None:
        data = pickle.dumps((watch, position), pickle.HIGHEST_PROTOCOL)
        with atomic_write(self._path, durable=False) as file:
            file.writelines([self._seal(journal, data), data])

    def _seal(self, journal: int, data: bytes) -> bytes:
        return b"%d %d %s\n" % (journal, zlib.crc32(data), self._setup)


def _build() -> list[object]:
    """Changes with any file that shapes the state. Hashing them, as a scan does, is too slow."""
    marks: list[object] = [sys.version]
    folders = [str(Path(__file__).parents[2])]
    for folder in folders:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.is_file():
                marks.append((entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.name not in _IRRELEVANT:
                folders.append(entry.path)
    return marks
