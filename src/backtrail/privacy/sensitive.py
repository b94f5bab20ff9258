"""Where a text holds a secret or personal data."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import re2

from backtrail.files import read_toml
from backtrail.lazy import compiled
from backtrail.text.caching import remembered

Level = Literal["secret", "presented", "personal", "contact"]

_NEARBY = 40
_UUID = compiled(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Sensitive(NamedTuple):
    level: Level
    label: str
    start: int
    end: int


@cache
def _knowledge() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("patterns.toml"), "patterns of secrets")


@cache
def _compiled(pattern: str) -> Any:
    for part in ("secret_names", "plain_names", "opaque"):
        pattern = pattern.replace(f"{{{part}}}", _knowledge()[part])
    return re2.compile(pattern.encode())


@cache
def _patterns(levels: tuple[Level, ...]) -> tuple[list[tuple[Level, str, Any]], Any]:
    """Each pattern, and a sieve that says in one pass which of them occur. Mostly none does."""
    patterns = [
        (level, label, _compiled(pattern))
        for level in levels
        for label, patterns in _knowledge()[level].items()
        for pattern in patterns
    ]
    sieve = re2.Set.SearchSet()
    for _, _, pattern in patterns:
        sieve.Add(pattern.pattern)
    sieve.Compile()
    return patterns, sieve


@remembered(8)
def find_sensitive(text: str, *levels: Level) -> tuple[Sensitive, ...]:
    # One byte for each character keeps the offsets, and spares RE2 from mapping them back.
    encoded = text.encode("ascii", "replace")
    patterns, sieve = _patterns(levels)
    found = []
    for number in sorted(sieve.Match(encoded) or ()):
        level, label, pattern = patterns[number]
        group = pattern.groups
        for match in pattern.finditer(encoded):
            start, end = match.span(group)
            if group and _is_harmless(encoded[max(0, match.start() - _NEARBY) : end]):
                continue
            if not (_is_placeholder(text[start:end]) or _is_part_of_uuid(text, start, end)):
                found.append(Sensitive(level, label, start, end))
    return tuple(found)


@remembered(0.5)
def is_secret_name(name: str) -> bool:
    """Whether an argument or field of this name holds a secret."""
    encoded = name.encode("ascii", "replace")
    if _compiled("(?i){plain_names}").fullmatch(encoded):
        return False
    named = _compiled("(?i){secret_names}$").search(encoded.replace(b"_", b" "))
    return bool(named) or (name.isupper() and name.endswith("_KEY"))


def _is_harmless(lead_up: bytes) -> bool:
    return any(_compiled(f"(?i){pattern}$").search(lead_up) for pattern in _knowledge()["harmless"])


def _is_part_of_uuid(text: str, start: int, end: int) -> bool:
    """The digits of a UUID can fall like those of a card or a phone number."""
    if text.count("-", max(0, start - _NEARBY), end + _NEARBY) < 4:
        return False
    around = _UUID.finditer(text, max(0, start - _NEARBY), end + _NEARBY)
    return any(u.start() <= start and end <= u.end() and u.span() != (start, end) for u in around)


def _is_placeholder(value: str) -> bool:
    return value.startswith(("${", "{{", "<", "***", "os.environ", "process.env")) or (
        value.startswith("$") and value[1:].isupper() and value[1:].isidentifier()
    )
