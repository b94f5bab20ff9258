"""Checks on what a caller gives."""

import os
from collections.abc import Iterable

from backtrail.errors import UsageError
from backtrail.files import PathLike

Paths = PathLike | Iterable[PathLike]


def listed(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def at_least(lowest: int, **values: int) -> None:
    for name, value in values.items():
        if value < lowest:
            raise UsageError(f"the {name.replace('_', ' ')} must be {lowest} or more, not {value}")
