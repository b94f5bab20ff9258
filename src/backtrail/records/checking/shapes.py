"""The parts that both formats are described with. Unlike JSON Schema's, each fault has a field."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from backtrail.records.checking.faults import Flaws, shown
from backtrail.records.limits import MAX_ITEMS

Shape = Callable[[Any, str], Flaws]
"""Takes a value and the name of its field."""

_INVISIBLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_SURROGATE = re.compile("[\ud800-\udfff]")


def string(problem_of: Callable[[str], str | None] = lambda _: None) -> Shape:
    def flaws(value: Any, field: str) -> Flaws:
        if not isinstance(value, str):
            yield field, f"must be a string, not {shown(value)}"
        elif problem := problem_of(value):
            yield field, problem

    return flaws


def matching(pattern: str) -> Shape:
    fits = re.compile(pattern).fullmatch
    return string(lambda text: None if fits(text) else f"{shown(text)} must match ^{pattern}$")


def one_of(*choices: str) -> Shape:
    def flaws(value: Any, field: str) -> Flaws:
        if value not in choices:
            yield field, f"must be one of {', '.join(choices)}, not {shown(value)}"

    return flaws


def positive(value: Any, field: str) -> Flaws:
    if type(value) is not int or value < 1:
        yield field, f"must be a whole number, 1 or more, not {shown(value)}"


def nullable(shape: Shape) -> Shape:
    return lambda value, field: iter(()) if value is None else shape(value, field)


def list_of(item: Shape, *, filled: bool = False, unique: bool = True) -> Shape:
    def flaws(value: Any, field: str) -> Flaws:
        if not isinstance(value, list):
            yield field, f"must be a list, not {shown(value)}"
            return
        if filled and not value:
            yield field, "must not be empty"
        if len(value) > MAX_ITEMS:
            yield field, f"has {len(value):,} items, and the format allows {MAX_ITEMS:,}"
        seen: dict[str, int] = {}
        for index, it in enumerate(value[:MAX_ITEMS]):
            if inner := list(item(it, f"{field}[{index}]")):
                yield from inner
            elif unique and (at := seen.setdefault(json.dumps(it, sort_keys=True), index)) < index:
                yield f"{field}[{index}]", f"repeats {field}[{at}]"

    return flaws


def object_of(
    required: Mapping[str, Shape],
    optional: Mapping[str, Shape] | None = None,
    *,
    stranger: str | None = "is not a field of the format",
) -> Shape:
    """`stranger` is the problem of any other field, or None if others are allowed."""
    known = {**required, **(optional or {})}

    def flaws(value: Any, field: str) -> Flaws:
        if not isinstance(value, dict):
            yield field, f"must be an object, not {shown(value)}"
            return
        yield from ((f"{field}.{key}", "is missing") for key in required if key not in value)
        for key, it in value.items():
            if key in known:
                yield from known[key](it, f"{field}.{key}")
            elif stranger:
                plain = key.isidentifier() and key in shown(key)
                yield f"{field}.{key}" if plain else f"{field}[{shown(key)}]", stranger

    return flaws


def prose_problem(text: str) -> str | None:
    if _SURROGATE.search(text):
        return "holds half of a surrogate pair"
    if all(it.isspace() or unicodedata.category(it) in _INVISIBLE for it in text):
        return "must have a visible character"
    return None


def _path_problem(path: str) -> str | None:
    if path.startswith(("/", "~")):
        return f"{shown(path)} must be a relative path"
    if ":" in path or "\\" in path:
        return f"{shown(path)} must have no colon or backslash"
    if {"", ".", ".."} & set(path.split("/")):
        return f"{shown(path)} must have no segment that is empty, . or .."
    if not path.isprintable() and _INVISIBLE & set(map(unicodedata.category, path)):
        return f"{shown(path)} must have no control or invisible character"
    return None


PATH = string(_path_problem)
FINGERPRINT = matching("[A-Za-z0-9][A-Za-z0-9._:/@+-]*")
