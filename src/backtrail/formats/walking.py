"""From the paths that were asked for to the files to read, in a stable order."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from backtrail.files import PathLike

STDIN = "-"

Identity = tuple[int, int] | str


class Input(NamedTuple):
    path: Path | None
    """None for standard input."""
    named: bool
    """Whether it was asked for by name, and so must be a log."""
    problem: str = ""


def inputs(paths: Iterable[PathLike | Input]) -> Iterator[Input]:
    for name in dict.fromkeys([paths] if isinstance(paths, str | os.PathLike) else paths):
        if isinstance(name, Input):
            yield name
        elif name == STDIN:
            yield Input(None, named=True)
        elif os.path.isdir(name):  # noqa: PTH112 (unlike `Path.is_dir`, it never raises)
            yield from _walk(Path(name))
        else:
            yield Input(Path(name), named=True)


def identity(file: PathLike | int) -> Identity:
    """The same for every name of one file."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
        if status.st_ino:
            return status.st_dev, status.st_ino
    return str(file)


def is_regular(path: Path | None) -> bool:
    """Whether it can be read twice, and without waiting."""
    return path is not None and os.path.isfile(path)  # noqa: PTH113 (this never raises)


def is_older(path: Path | None, since: float) -> bool:
    if not (since and path and is_regular(path)):
        return False
    # A database's latest rows may be only in its write-ahead log.
    files = filter(is_regular, (path, Path(f"{path}-wal")))
    with suppress(OSError):
        return all(file.stat().st_mtime < since for file in files)
    return False


def _walk(folder: Path) -> Iterator[Input]:
    failures: list[OSError] = []
    entered = set()
    for parent, folders, files in os.walk(folder, onerror=failures.append, followlinks=True):
        if identity(parent) in entered:  # By a link, which may even lead in a circle.
            folders.clear()
            continue
        entered.add(identity(parent))
        # A link to a folder above this one would take in all that is beside it.
        above = Path(os.path.realpath(parent)).parents
        folders[:] = sorted(
            n for n in folders if Path(os.path.realpath(Path(parent, n))) not in above
        )
        for name in sorted(files):
            yield Input(Path(parent, name), named=False)
    for failure in failures:
        yield Input(Path(failure.filename), named=True, problem=str(failure.strerror))
