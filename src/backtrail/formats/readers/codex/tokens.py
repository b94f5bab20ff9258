"""JavaScript, cut finely enough to tell code from strings and comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from backtrail.lazy import compiled
from backtrail.text.surrogates import mended

_MAX_NESTING = 50
_TOKEN = compiled(
    r"(?P<gap>\s++|//[^\n]*+|/\*.*?(?:\*/|\Z))"
    r"""|(?P<quote>["'])(?P<body>(?:(?!(?P=quote))[^\\\n]|\\.)*+)(?P=quote)?"""
    r"|String\.raw`|[\w$]++|\.\.\.|.",
    re.DOTALL,
)
_TEMPLATE = compiled(r"((?:[^`\\$]++|\\.|\$(?!\{))*+)(`|\$\{|)", re.DOTALL)
_PATTERN = compiled(r"/(?:[^/\\\[\n]|\\.|\[(?:[^]\\\n]|\\.){0,100}+\]){1,200}+/")
_BEFORE_PATTERN = {*"(,=:[!&|?{;>", "return"}
_ESCAPE = compiled(
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}|(.))",
    re.DOTALL,
)
_ESCAPES = {**dict(zip("nrtbfv0", "\n\r\t\b\f\v\0", strict=True)), "\n": ""}


class Token(NamedTuple):
    code: str
    """Empty for a string. A template's `${` and `}` are brackets, and take in its text."""
    start: int
    end: int
    string: str = ""


def tokens_of(source: str) -> Iterator[Token]:
    position, previous = 0, ";"
    braces: list[str] = []
    while match := _TOKEN.match(source, position):
        code, (start, position), string = match[0], match.span(), ""
        if match["gap"]:
            continue
        closed = braces.pop() if code == "}" and braces else ""
        if match["quote"]:
            code, string = "", _unescape(match["body"])
        elif (code.endswith("`") or closed == "${") and (part := _TEMPLATE.match(source, position)):
            position, text = part.end(), _unescape(part[1]) if code == "`" else part[1]
            if closed:
                yield Token("}", start, position)
            if closed and part[2] != "${":
                previous = "}"
                continue
            code, string = ("${", "") if part[2] == "${" else ("", text)
        elif previous in _BEFORE_PATTERN and (pattern := _PATTERN.match(source, start)):
            position = pattern.end()
        if code in ("{", "${"):
            braces.append(code)
        yield Token(previous := code, start, position, string)


def partners(tokens: list[Token]) -> dict[int, int] | None:
    """The index at which each bracket closes. None if they do not pair up, or nest absurdly."""
    closers: dict[int, int] = {}
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token.code in ("(", "[", "{", "${"):
            opened.append(index)
        elif token.code in (")", "]", "}"):
            if not 0 < len(opened) <= _MAX_NESTING:
                return None
            closers[opened.pop()] = index
    return None if opened else closers


def _unescape(text: str) -> str:
    return mended(_ESCAPE.sub(_character, text))


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(int(digits, 16)) if digits else _ESCAPES.get(escape[4], escape[4])
