"""Finding subagents' files by their first records, for hosts that do not name them after a run."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from backtrail.errors import LogError
from backtrail.formats import streams
from backtrail.formats.framing import records

# Every file of a tree asks about the same tree, so listing a large one each time is quadratic.
_FEW_FILES = 50
_SECONDS_A_FILE = 1e-4

_Version = tuple[int, int, int]


def opening(path: Path, count: int) -> list[Any]:
    """A file's first records, or none if it cannot be read."""
    with suppress(OSError, LogError), path.open("rb") as file:
        return [record.peek() for record in islice(records(streams.content(file), ""), count)]
    return []


class ParentIndex:
    """Files by the id of the run that started them. One is read again only once it has changed."""

    def __init__(self, prefix: str, ids_in: Callable[[Path], tuple[str, str]]) -> None:
        """`ids_in` gives the id of a file's parent, if it has one, and its own."""
        self._prefix = prefix
        self._ids_in = ids_in
        self._place: tuple[tuple[Path, ...], int] = (), 0
        self._files: dict[str, tuple[_Version, tuple[str, str]]] = {}
        self._children: dict[str, dict[str, Path]] = {}
        self._expires = 0.0

    def children(self, folders: tuple[Path, ...], depth: int) -> dict[str, dict[str, Path]]:
        """For each parent's id, its children's files by theirs, down to `depth` folders below."""
        if (folders, depth) != self._place or time.monotonic() >= self._expires:
            self._refresh(folders, depth)
        return self._children

    def _refresh(self, folders: tuple[Path, ...], depth: int) -> None:
        files = {}
        children: dict[str, dict[str, Path]] = defaultdict(dict)
        for name, version in sorted(f for folder in folders for f in self._list(folder, depth)):
            known, ids = self._files.get(name, (None, ("", "")))
            parent, own = ids if known == version else self._ids_in(Path(name))
            files[name] = version, (parent, own)
            if parent:
                children[parent].setdefault(own, Path(name))
        self._place, self._files, self._children = (folders, depth), files, dict(children)
        self._expires = time.monotonic() + (len(files) - _FEW_FILES) * _SECONDS_A_FILE

    def _list(self, folder: Path, depth: int) -> Iterator[tuple[str, _Version]]:
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError):
            entries = list(os.scandir(folder))
        for entry in entries:
            with suppress(OSError):
                if entry.name.startswith(self._prefix) and ".jsonl" in entry.name:
                    if entry.is_file():
                        status = entry.stat()
                        yield entry.path, (status.st_ino, status.st_mtime_ns, status.st_size)
                elif depth and entry.is_dir(follow_symlinks=False):
                    yield from self._list(Path(entry), depth - 1)
