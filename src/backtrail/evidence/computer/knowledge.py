"""Loading the data files that lie beside the code, and the patterns in them."""

from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import re2

from backtrail.files import read_toml

T = TypeVar("T")


class Pattern:
    """A case-insensitive regular expression that runs in linear time, compiled on first use."""

    def __init__(self, source: str) -> None:
        # A data file may break a long pattern over several lines.
        self.source = "".join(line.lstrip() for line in source.split("\n"))

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(f"(?is){self.source}".encode())

    def capture(self, text: str) -> str:
        """The first group that captured anything in the first match."""
        match = self._compiled.search(to_bytes(text))
        return to_text(next(filter(None, match.groups()), b"")) if match else ""

    def find_all(self, text: str) -> list[str]:
        return [_captured(match) for match in self._compiled.finditer(to_bytes(text))]

    def occurs_in(self, text: str) -> bool:
        return self._compiled.search(to_bytes(text)) is not None

    def replace(self, text: str, replacement: str) -> str:
        return to_text(self._compiled.sub(replacement.encode(), to_bytes(text)))


class Words(frozenset[str]):
    """A set that a data file writes as one string, with spaces between its members."""


def load(name: str | Path, shape: type[T]) -> T:
    knowledge = read_toml(Path(__file__).parent / name, "engine's knowledge")
    return msgspec.convert(knowledge, shape, dec_hook=_from_string)


def by_name(table: dict[str, T]) -> dict[str, T]:
    """Index a table in which one key may list several names."""
    return {name: entry for names, entry in table.items() for name in names.split()}


def to_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def to_text(data: bytes) -> str:
    return data.decode(errors="replace")


def _captured(match: Any) -> str:
    return to_text(next(filter(None, match.groups()), match.group()))


def _from_string(shape: type, text: str) -> Pattern | Words:
    return Pattern(text) if shape is Pattern else Words(text.split())
