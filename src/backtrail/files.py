"""Backtrail's own files: written whole and for their owner alone, and read by version."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

import msgspec

from backtrail.errors import UsageError

PathLike = str | os.PathLike[str]


class Versioned(Protocol):
    @property
    def version(self) -> int: ...


Stored = TypeVar("Stored", bound=Versioned)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Replace `path` with what the block writes, or leave it as it was if the block fails.

    The file is readable by its owner alone. Missing folders are created.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        # A device or a pipe, such as /dev/null, must be written to and never replaced.
        with target.open("wb") as file:
            yield file
        return
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".", suffix=".tmp")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def read_versioned(path: Path, kind: type[Stored], newest: int, name: str, sort: str) -> Stored:
    """A JSON file of weights. Its errors call it "the `name`", and "not `sort`"."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=kind)
    except OSError as error:
        raise UsageError(f"{path}: cannot read the {name}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}: not {sort}: {error}") from error
    if stored.version > newest:
        raise UsageError(f"{path}: version {stored.version} needs a newer Backtrail")
    return stored
