"""What is wrong, and where."""

import json
from collections.abc import Iterator

from msgspec import Struct

from backtrail.privacy import Masker
from backtrail.text.showing import printable

Flaws = Iterator[tuple[str, str]]
"""Fields, each with its problem, in a file that the caller knows."""

_LONGEST_SHOWN = 120


class Fault(Struct, frozen=True):
    file: str
    field: str
    """Such as `[3].trace[0].line`. Empty when the whole file is at fault."""
    problem: str

    def __str__(self) -> str:
        return printable(": ".join(filter(None, (self.file, self.field, self.problem))))


def shown(value: object) -> str:
    """A value from a file, short enough for a message and with no secret in it."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    text = json.dumps(value, ensure_ascii=False)
    return Masker().mask(text, 0, _LONGEST_SHOWN) + "…" * (len(text) > _LONGEST_SHOWN)
