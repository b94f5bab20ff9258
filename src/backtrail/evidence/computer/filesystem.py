"""The files that a run has touched or seen, indexed so that no search goes through them all."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import chain

from msgspec import Struct

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.values import Value

_LEVELS = 24
"""Folders deeper than this share an entry in the index."""


class File(Struct, frozen=True):
    content: Value = Value()
    created: bool = False
    folder: bool = False


class _Index:
    """Paths in the order in which they were first met. A path is never taken out."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.named: dict[str, list[str]] = defaultdict(list)
        self.within: dict[str, list[str]] = defaultdict(list)
        self._fitting: dict[str, tuple[int, list[str]]] = {}

    def add(self, path: str) -> None:
        self.paths.append(path)
        self.named[_name(path)].append(path)
        for folder in _shelves(path):
            self.within[folder].append(path)

    def fitting(self, patterns: str) -> list[str]:
        seen, found = self._fitting.get(patterns, (0, []))
        found += [path for path in self.paths[seen:] if _fits(path, patterns)]
        self._fitting[patterns] = len(self.paths), found
        return found


class Files:
    """Files by canonical path: those that earlier calls left, under the changes of one call."""

    def __init__(self, earlier: "Files | None" = None) -> None:
        self._changes: dict[str, File] = dict(earlier._changes) if earlier else {}
        self._new_programs: dict[str, str] = {}
        self._kept: dict[str, File] = earlier._kept if earlier else {}
        self._programs: dict[str, str] = earlier._programs if earlier else {}
        self._index: _Index = earlier._index if earlier else _Index()
        self._traced: dict[str, set[str]] = earlier._traced if earlier else defaultdict(set)
        """For each folder, the files under it whose content has a source."""

    def get(self, path: str) -> File | None:
        return self._changes.get(path) or self._kept.get(path)

    def __contains__(self, path: str) -> bool:
        return path in self._changes or path in self._kept

    def __setitem__(self, path: str, file: File) -> None:
        self._changes[path] = file

    def install(self, path: str) -> None:
        """Let a script be found by its bare name, since the search path is not known."""
        self._new_programs[_name(path)] = path

    def program(self, name: str) -> str:
        return self._new_programs.get(name) or self._programs.get(name, "")

    def commit(self) -> None:
        """Make the changes last."""
        for path, file in self._changes.items():
            if path not in self._kept:
                self._index.add(path)
            for folder in _shelves(path) if file.content.sources else ():
                self._traced[folder].add(path)
        self._kept |= self._changes
        self._programs |= self._new_programs
        self._changes, self._new_programs = {}, {}

    @property
    def pending(self) -> int:
        """How many changes there are. They are not indexed, so every search reads them."""
        return len(self._changes)

    def has_any_in(self, folder: str) -> bool:
        kept = self._index.within.get(_shelves(folder)[0], ())
        return any(path.startswith(folder + "/") for path in chain(kept, self._changes))

    def traced(self, folder: str) -> list[tuple[str, File]]:
        """The files that may be under a folder (any, if it is empty) and have a source."""
        return self._versions(self._traced.get(_shelves(folder)[0], ()))

    def namesakes(self, path: str) -> list[tuple[str, File]]:
        """The files that may have the same name, in whichever folder."""
        return self._versions(self._index.named.get(_name(path), ()))

    def fitting(self, root: str, patterns: str) -> list[tuple[str, File]]:
        """The files at or under a path, whose names fit one of these patterns."""
        anywhere = root in (".", "/")
        kept = self._index.fitting(patterns)
        if not anywhere and len(nearby := self._index.within.get(_shelves(root)[0], [])) < len(
            kept
        ):
            kept = [path for path in nearby if _fits(path, patterns)]
        new = [path for path in self._changes if path not in self._kept and _fits(path, patterns)]
        return [
            (path, file)
            for path in (*kept, *new)
            if (root == "." or paths.is_within(path, root)) and (file := self.get(path))
        ]

    def _versions(self, kept: Iterable[str]) -> list[tuple[str, File]]:
        return [*self._changes.items(), *((path, self._kept[path]) for path in kept)]


def _shelves(path: str) -> tuple[str, ...]:
    """The keys under which a path is filed, nearest first. The last stands for the whole disk."""
    return (*paths.lineage(path)[-_LEVELS:], "")


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _fits(path: str, patterns: str) -> bool:
    return any(fnmatchcase(_name(path), pattern) for pattern in patterns.split())
