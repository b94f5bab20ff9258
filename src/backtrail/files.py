"""Writing files so that a reader never sees half of one, and only their owner sees any."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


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
