"""Text with `{slots}` and `{this|that}` choices, which nest. Any other braces are text."""

import re
from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

_SLOT = re.compile(r"[A-Za-z_][\w.]*")


class _Slot(NamedTuple):
    name: str


_Parts = list["str | _Slot | list[_Parts]"]


def expand(template: str, rng: Random, slot: Callable[[str], object]) -> str:
    """A slot that is written with a capital gets one."""
    return _joined(_parsed(template), rng, slot) if "{" in template else template


def _joined(parts: _Parts, rng: Random, slot: Callable[[str], object]) -> str:
    text = ""
    for part in parts:
        if isinstance(part, str):
            text += part
        elif isinstance(part, list):
            text += _joined(rng.choice(part), rng, slot)
        else:
            value = slot(part.name.lower())
            shown = f"{value:.2f}" if isinstance(value, float) else str(value)
            text += shown[:1].upper() + shown[1:] if part.name[0].isupper() else shown
    return text


@cache
def _parsed(template: str) -> _Parts:
    opened: list[list[_Parts]] = [[[]]]
    for token in filter(None, re.split(r"([{|}])", template)):
        if token == "{":
            opened.append([[]])
        elif token == "|" and len(opened) > 1:
            opened[-1].append([])
        elif token == "}" and len(opened) > 1:
            closed = _closed(opened.pop())
            opened[-1][-1] += closed
        else:
            opened[-1][-1].append(token)
    if len(opened) > 1:
        raise ValueError(f"a brace is never closed in {template!r}")
    return opened[0][0]


def _closed(options: list[_Parts]) -> _Parts:
    match options:
        case [[str(name)]] if _SLOT.fullmatch(name):
            return [_Slot(name)]
        case [only]:
            return ["{", *only, "}"]
    return [options]
