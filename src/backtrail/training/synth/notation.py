"""Calls and records as the data files write them: `tool(a, b="text") -> c, d=[1, 2]`.

The syntax is Python's, and is only ever parsed. A bare name is a slot, and a string is a template.
"""

import ast
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

Fields = dict[str, ast.expr]

_CALL = re.compile(r"(\w+)\((.*?)\)(?: -> (.*))?", re.DOTALL)


class Notation(NamedTuple):
    tool: str
    arguments: Fields
    result: Fields
    """A result that is plain text has the one field `""`."""


@cache
def call_in(text: str) -> Notation | None:
    found = _CALL.fullmatch(text)
    return Notation(found[1], fields_in(found[2]), fields_in(found[3] or "")) if found else None


@cache
def fields_in(text: str) -> Fields:
    # Python wants bare names first, and a record reads better in its natural order.
    items = ast.parse(f"[{_keyed(text)}]", mode="eval").body
    assert isinstance(items, ast.List)
    return _fields(items.elts)


def _keyed(text: str) -> str:
    """With `:=` for each `=` outside a string."""
    strings = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    return re.sub(f"{strings}|=", lambda it: ":=" if it[0] == "=" else it[0], text)


def _fields(items: list[ast.expr]) -> Fields:
    fields: Fields = {}
    for item in items:
        if isinstance(item, ast.NamedExpr):
            fields[item.target.id] = item.value
        else:
            fields[item.id if isinstance(item, ast.Name) else ""] = item
    return fields


def filled(
    fields: Fields, slot: Callable[[str], Any], text: Callable[[str], str]
) -> dict[str, Any]:
    """A field whose name starts with `_` is named by that slot."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str(template)):
                return text(template)
            case ast.Name(id=name):
                return slot(name)
            case ast.Attribute(value=ast.Name(id=name), attr=variant):
                return slot(f"{name}.{variant}")
            case ast.List(elts=items):
                return [value(item) for item in items]
            case ast.Tuple(elts=items):
                return filled(_fields(items), slot, text)
        return ast.literal_eval(node)

    return {
        slot(name[1:]) if name.startswith("_") else name: value(node)
        for name, node in fields.items()
    }
