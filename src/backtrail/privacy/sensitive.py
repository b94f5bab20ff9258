"""Where a text holds a secret or personal data."""

import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import re2

Level = Literal["secret", "personal", "contact"]


class Sensitive(NamedTuple):
    level: Level
    label: str
    start: int
    end: int


@cache
def _knowledge() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("patterns.toml").read_text(encoding="utf-8"))


@cache
def _patterns(level: Level) -> list[tuple[str, Any]]:
    names = _knowledge()["secret_names"]
    return [
        (label, re2.compile(pattern.replace("{secret_names}", names).encode()))
        for label, patterns in _knowledge()[level].items()
        for pattern in patterns
    ]


@cache
def _any_pattern(level: Level) -> Any:
    """Most texts hold nothing, and one pass says so."""
    return re2.compile(b"|".join(b"(?:%b)" % pattern.pattern for _, pattern in _patterns(level)))


def find_sensitive(text: str, *levels: Level) -> Iterator[Sensitive]:
    # One byte for each character keeps the offsets, and spares RE2 from mapping them back.
    encoded = text.encode("ascii", "replace")
    for level in levels:
        if not _any_pattern(level).search(encoded):
            continue
        for label, pattern in _patterns(level):
            for match in pattern.finditer(encoded):
                start, end = match.span(pattern.groups)
                if not _is_placeholder(text[start:end]):
                    yield Sensitive(level, label, start, end)


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Whether an argument or field of this name holds a secret."""
    spaced = name.encode("ascii", "replace").replace(b"_", b" ")
    return bool(re2.search(f"(?i){_knowledge()['secret_names']}$".encode(), spaced))


def _is_placeholder(value: str) -> bool:
    return value.startswith(("${", "{{", "<", "***", "os.environ", "process.env")) or (
        value.startswith("$") and value[1:].isupper() and value[1:].isidentifier()
    )
