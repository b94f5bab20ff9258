"""Arguments as models write them in text: JSON, Python literals, `k=v`, and near misses.

Nothing is evaluated. A bare word that is not plainly a number or a constant stays as it was
written, so an address such as 0x8f3a is not turned into a number.
"""

import re
from typing import Any

from backtrail.formats.limits import MAX_DEPTH
from backtrail.formats.values import Object
from backtrail.lazy import compiled
from backtrail.text.surrogates import mended

_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_STRING = compiled(_QUOTED, re.DOTALL)
_KEYS = {
    "{": compiled(rf"({_QUOTED}|[\w.-]++)\s*+:", re.DOTALL),
    "(": compiled(r"(\w++)\s*+=(?!=)"),
}
_BARE = compiled(r"[^][{}(),\n]++")
_SPACE = compiled(r"\s*+")
_NUMBER = compiled(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?")
_CONSTANTS = {
    "true": True,
    "True": True,
    "false": False,
    "False": False,
    "null": None,
    "None": None,
}
_ESCAPE = compiled(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_ESCAPES = dict(zip("nrtbf\\/\"'", "\n\r\t\b\f\\/\"'", strict=True))


def literal(text: str, start: int = 0) -> tuple[Any, int]:
    """The value that starts here, and its end. Raises `ValueError` if there is none.

    Brackets that are still open where the text ends are forgiven.
    """
    scanner = _Scanner(text, start)
    return scanner.value(MAX_DEPTH // 2), scanner.position


class _Scanner:
    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position

    def value(self, room: int) -> Any:
        if (opener := self._next()) in _CLOSERS and room:
            self.position += 1
            items = self._items(opener, room - 1)
            if opener == "[":
                return [value for _, value in items]
            return _keyed(items)
        if quoted := self._take(_STRING):
            return _unquote(quoted[0])
        if opener not in "\"'" and (bare := self._take(_BARE)):
            return _scalar(bare[0].strip())
        raise ValueError("no value")

    def _items(self, opener: str, room: int) -> list[tuple[str, Any]]:
        items = []
        while self._next() not in (_CLOSERS[opener], ""):
            key = self._take(_KEYS[opener]) if opener in _KEYS else None
            items.append((_unquote(key[1]) if key else "", self.value(room)))
            if self._next() == ",":
                self.position += 1
            elif self._next() not in (_CLOSERS[opener], ""):
                raise ValueError("no separator")
        self.position = min(self.position + 1, len(self.text))
        return items

    def _next(self) -> str:
        self._take(_SPACE)
        return self.text[self.position : self.position + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match


def _keyed(items: list[tuple[str, Any]]) -> Object:
    """Values without a name go under `input`, and a repeated name keeps all of its values."""
    groups: dict[str, list[Any]] = {}
    for key, value in items:
        groups.setdefault(key or "input", []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in groups.items()}


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[2] else int(text)
        return value if str(value) == text else text
    return _CONSTANTS.get(text, text)


def _unquote(text: str) -> str:
    if text[0] not in "\"'":
        return text
    return mended(_ESCAPE.sub(_unescape, text[1:-1]))


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPES.get(match[1], match[0])
