"""JSON values: decoding them leniently, and looking into ones whose shape is not to be trusted.

Every value that leaves this module encodes as JSON and decodes to itself again.
"""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from backtrail.errors import LogError
from backtrail.formats.limits import MAX_DEPTH, TOO_DEEP
from backtrail.lazy import compiled

Object = dict[str, Any]

_MAX_DIGITS = 1000
_HUGE = 10**_MAX_DIGITS
_SURROGATE = compiled("[\ud800-\udfff]")
_SURROGATE_ESCAPE = compiled(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def decode(data: bytes | str) -> Any:
    """Decode JSON. Raises `LogError`."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return decode_leniently(data if isinstance(data, str) else data.decode(errors="replace"))


def decode_leniently(text: str, on_object: Callable[[Object], Object] | None = None) -> Any:
    """Decode JSON that may hold NaN, raw control characters or lone surrogates."""
    text = _SURROGATE_ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    try:
        return _lenient_decoder(on_object).decode(text)
    except json.JSONDecodeError as error:
        raise LogError(f"not valid JSON ({error.msg})") from None
    except RecursionError:
        raise LogError(TOO_DEEP) from None


def _lenient_decoder(on_object: Callable[[Object], Object] | None) -> json.JSONDecoder:
    """A decoder that keeps numbers as text where they could not be written back."""
    return json.JSONDecoder(
        object_hook=on_object,
        parse_constant=str,
        parse_float=lambda text: number if math.isfinite(number := float(text)) else text,
        parse_int=lambda text: int(text) if len(text) < _MAX_DIGITS else text,
        strict=False,
    )


def embedded(value: Any) -> Any:
    """The JSON that a string holds, or else the value as it is."""
    if isinstance(value, str):
        try:
            return decode(value)
        except LogError:
            pass
    return value


def clean(text: str) -> str:
    """Replace lone surrogates, which no output could encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def plain(value: Any, room: int = MAX_DEPTH) -> Any:
    """A copy of any Python value in JSON's types. Raises `LogError` past `room` levels."""
    if isinstance(value, str):
        return clean(str.__str__(value))  # The text itself, even of an enum member.
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < _HUGE else hex(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if not room:
        raise LogError(TOO_DEEP)
    if isinstance(value, dict | Mapping):
        return {str(plain(key)): plain(item, room - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, room - 1) for item in value]
    return plain(_unwrap(value), room - 1)


def _unwrap(value: Any) -> Any:
    if isinstance(value, type):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_object(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list, where one item may have been written without its brackets."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def objects(value: Any) -> list[Object]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def word(value: Any) -> str:
    """A name or an id as text; nothing for any other kind of value."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) in (int, float) else ""


def first(source: Object, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None
