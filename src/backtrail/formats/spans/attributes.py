"""A span's attributes, whether their names are dotted, nested, or some of each."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from backtrail.formats.literals import literal
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word

REDACTED = "__REDACTED__"

_STRUCTURE = re.compile(r"""\s*+[\[{][\s\[{]*+["']""")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")
_INDEXED = re.compile(r"([0-9]{1,9})(?:\.(.+))?")


def attributes_of(value: Any) -> Object:
    """Attributes as an object, also from the lists of keys and values in OTLP and Jaeger."""
    if isinstance(value, list):
        return {word(pair.get("key")): unwrapped(pair.get("value")) for pair in objects(value)}
    return as_object(embedded(value))


def unwrapped(value: Any) -> Any:
    """What one of OTLP's typed wrappers holds."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    for wrapper, inner in value.items():
        if wrapper in ("arrayValue", "array_value"):
            return [unwrapped(item) for item in as_list(as_object(inner).get("values"))]
        if wrapper in ("kvlistValue", "kvlist_value"):
            return attributes_of(as_list(as_object(inner).get("values")))
        return inner if wrapper.endswith(("Value", "_value")) else value
    return None


def lookup(attributes: Object, *names: str) -> Any:
    """The value of the first of these dotted names that has one."""
    for name in names:
        value, dot = attributes.get(name), 0
        while value is None and (dot := name.find(".", dot) + 1):
            if isinstance(inner := attributes.get(name[: dot - 1]), dict):
                value = lookup(inner, name[dot:])
        if value is not None:
            return value
    return None


def numbered(attributes: Object, name: str) -> list[Object]:
    """The objects in a list, which may have been flattened to `name.0.key`, `name.1.key`."""
    if isinstance(value := embedded(lookup(attributes, name)), list):
        return objects(value)
    prefix = f"{name}."
    flat = {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}
    found: dict[int, Object] = {}
    for key, item in (as_object(value) | flat).items():
        if item is not None and (match := _INDEXED.fullmatch(key)):
            fields = {match[2]: item} if match[2] else as_object(item)
            found.setdefault(int(match[1]), {}).update(fields)
    return [found[index] for index in sorted(found)]


def decoded(value: Any) -> tuple[Any, bool]:
    """The JSON or Python literal in a string, and whether it was cut short. Else the value."""
    if not isinstance(value, str):
        return value, False
    if isinstance(parsed := embedded(value), dict | list):
        return parsed, False
    if _STRUCTURE.match(value):
        # A whole literal stops before the space. One that was cut may first need its quote.
        text = value.rstrip("\\")
        for ending in (" ", '"', "'", '""'):
            with suppress(ValueError):
                parsed, end = literal(text + ending)
                if not text[end:].strip():
                    return parsed, end > len(text)
    return value, False


def identifier(source: Object, *keys: str) -> str:
    """A trace's or a span's id. Nothing for the zeros that stand for no id."""
    text = word(first(source, *keys)).removeprefix("0x")
    if _BASE64.fullmatch(text):  # As protobuf's own JSON has it; backends show hex.
        text = b64decode(text).hex()
    return "" if len(text) >= 16 and not text.strip("0") else text
