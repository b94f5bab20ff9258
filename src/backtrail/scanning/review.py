"""Who decides a scan's findings. Without either validator, they all stay open."""

from collections.abc import Callable
from typing import NamedTuple

from backtrail.files import PathLike


class Review(NamedTuple):
    validator: str | None = None
    """`chat:MODEL[@URL]`."""
    marks: PathLike | None = None
    timeout: float = 120
    """Seconds, for each of the validator's answers."""
    tell: Callable[[str, str], None] = lambda _level, _message: None
    """Takes each note and warning."""
