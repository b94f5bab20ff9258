"""Undoing the encodings in which a payload can hide."""

import base64
import codecs
import re
from collections.abc import Callable
from urllib.parse import unquote

from backtrail.evidence.computer.values import UNKNOWN, Value
from backtrail.lazy import compiled
from backtrail.text.surrogates import mended

_ESCAPE = compiled(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|0?[0-7]{1,3}|[ntr\\'\"])")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}

_DECODERS: dict[str, Callable[[str], str]] = {
    "base64": lambda text: base64.urlsafe_b64decode(text + "==").decode(),
    "base64-utf16": lambda text: base64.b64decode(text + "==").decode("utf-16-le"),
    "base32": lambda text: base64.b32decode(text.strip()).decode(),
    "hex": lambda text: bytes.fromhex(text).decode(),
    "rot13": lambda text: codecs.decode(text, "rot13"),
    "reversal": lambda text: text.rstrip("\n")[::-1],
    "percent": unquote,
}


def decode(value: Value, encoding: str) -> Value:
    try:
        text = _DECODERS[encoding](value.text) if value.known else UNKNOWN
    except (KeyError, ValueError):
        text = UNKNOWN
    return value.saying(text).marked("decoded", encoding)


def unescape(text: str) -> str:
    """Resolve backslash escapes as C and `printf` do."""
    return mended(_ESCAPE.sub(_character, text))


def _character(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "xu":
        return chr(int(code[1:], 16))
    return chr(int(code, 8)) if code.isdigit() else _CONTROLS.get(code, code)
