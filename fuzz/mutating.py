"""Mutations that keep an input's structure, since random bytes would die in the first parser."""

import ast
import copy
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from random import choice, randint, random, randrange
from typing import Any

_TOKEN = re.compile(r"[\w.-]+|[ \t]+|.", re.DOTALL)
_SPACE = re.compile(r"\s*")
_ODD_TEXTS = (
    *("", " ", "\n", "\r", "\t", "\0", "\x1c", "\x85", "\u2028", "\ufeff", "\ud800", "\udcff"),
    *("²", "\u0663", "İ", "ß", "\u017f", "\U0001f600", "\\", "\\ud800", "\\U00110000", "\\x", "%"),
    *("0", "-1", "08", "1e999", "nan", "999999999999", "9" * 400, "9" * 5000, "http://[", "../"),
    *"\"'`$<>(){}[]|&;:=*?!#,/~@",
)
_ODD_VALUES = (None, True, False, 0, 1, -1, 0.5, 2**63, 10**400, 1e308, float("nan"), float("inf"))
_INFLATED = 100_000  # Characters.
_NESTED = (150, 199, 260, 450)

Slot = tuple[Any, Any]
"""A list or an object, and a place in it."""


def documents(data: bytes) -> list[Any]:
    """The JSON values of a file, or none if any of it is something else."""
    text, values, at = data.decode(errors="replace"), [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):
            value, at = json.JSONDecoder().raw_decode(text, at)
            values.append(value)
    except (ValueError, RecursionError):
        return []
    return values


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # A lone surrogate becomes its escape.


class Mutator:
    """It takes pieces of the seeds and words of the code under test, and some odd values."""

    def __init__(self, seeds: list[bytes], words: list[str]) -> None:
        self._texts = [seed.decode(errors="replace") for seed in seeds]
        self._words, self._inflates = words, False
        self._values: defaultdict[str, list[Any]] = defaultdict(list)
        for seed in seeds:
            for holder, key in _slots(documents(seed) or documents(seed.partition(b"\n")[2])):
                self._values[key if isinstance(key, str) else ""].append(holder[key])
        self._keys = list(self._values) or [""]

    def inflating(self) -> "Mutator":
        """One that repeats or nests a small piece very many times, to show what is not linear."""
        twin = copy.copy(self)
        twin._inflates = True
        return twin

    def text(self, text: str) -> str:
        tokens = _TOKEN.findall(text)
        start = randint(0, len(tokens))
        end = start + choice((0, 0, 1, 1, 1, 2, 3, 8))
        before, old, after = map("".join, (tokens[:start], tokens[start:end], tokens[end:]))
        if self._inflates:
            piece = old or self._piece() or "a"
            times = _INFLATED // len(piece)
            closing = choice(("", "", ")", "]", "}")) * times
            return before + piece * times + closing + choice((after, ""))
        return before + choice((self._piece(), self._piece(), f" {self._piece()} ", "")) + after

    def python(self, code: str) -> str:
        """Put one expression in the place of another, so that the code still parses."""
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
            with warnings.catch_warnings(action="ignore"):
                tree, donor = ast.parse(code), ast.parse(choice(self._texts).partition("\n")[2])
            old, new = (choice(_expressions(it)) for it in (tree, choice((tree, donor))))
            new = ast.Constant(self._scalar()) if random() < 0.3 else copy.deepcopy(new)
            old.__class__, old.__dict__ = type(new), vars(new)
            return self.text(code) if self._inflates else ast.unparse(tree)
        return self.text(code)

    def lines(self, data: bytes) -> bytes:
        """Change the values of a file of JSON, or now and then its text."""
        if random() < 0.93 and (values := documents(data)):
            with suppress(RecursionError):
                self.change(values)
                indent = None if self._inflates or random() < 0.95 else 1
                return "".join(json.dumps(it, indent=indent) + "\n" for it in values).encode()
        return encoded(self.text(data.decode(errors="replace")))

    def overwritten(self, data: bytes) -> bytes:
        """For a container, whose offsets must stay as they are."""
        at, new = randrange(len(data)), choice((b"\0", b"\xff" * 4, bytes([randrange(256)])))
        return data[:at] + new + data[at + len(new) :]

    def change(self, root: list[Any] | dict[str, Any]) -> None:
        """In place, somewhere below the root."""
        if not (slots := list(_slots(root))):
            return
        holder, key = choice(slots)
        old, luck = holder[key], random()
        if self._inflates and isinstance(holder, list) and luck < 0.5:
            holder[key:key] = _repeated(holder[key : key + randint(1, 3)])
        elif self._inflates:
            holder[key] = self._inflated(old)
        elif luck < 0.1:
            del holder[key]
        elif luck < 0.35 and isinstance(holder, dict):
            key = choice(choice((self._keys, self._words)))
            holder[key] = self._value(key, slots)
        elif luck < 0.35:
            holder.insert(randint(0, len(holder)), copy.deepcopy(choice((old, choice(holder)))))
        elif luck < 0.65 and isinstance(old, str):
            holder[key] = self._within(old)
        elif luck < 0.7:
            holder[key] = choice(([old], {choice(self._keys): old}, json.dumps(old)))
        else:
            holder[key] = self._value(key, slots)

    def _within(self, text: str) -> str:
        is_json = text.startswith(("{", "["))  # As arguments and attributes are.
        return self.lines(encoded(text)).decode().strip() if is_json else self.text(text)

    def _inflated(self, value: Any) -> Any:
        if random() < 0.2:
            key = choice((None, choice(self._keys)))
            for _ in range(choice(_NESTED)):
                value = [value] if key is None else {key: value}
            return value
        if isinstance(value, str):
            return self._within(value)
        return _repeated(value if isinstance(value, list) else [value])

    def _value(self, key: Any, own: list[Slot]) -> Any:
        luck = random()
        if luck < 0.4 and (alike := self._values.get(key if isinstance(key, str) else "")):
            return copy.deepcopy(choice(alike))
        if luck < 0.55:  # Ids that repeat make cycles, and answers to the wrong call.
            holder, other = choice(own)
            return copy.deepcopy(holder[other])
        return choice((self._scalar(), self._scalar(), self._scalar(), [], {}, [None], [{}]))

    def _scalar(self) -> Any:
        return choice(choice((_ODD_VALUES, _ODD_TEXTS, self._words)))

    def _piece(self) -> str:
        if (luck := random()) < 0.6:
            return choice(_ODD_TEXTS if luck < 0.3 else self._words)
        tokens = _TOKEN.findall(choice(self._texts)[:2000]) or [""]
        start = randrange(len(tokens))
        return "".join(tokens[start : start + choice((1, 2, 4, 8, 30))])


def _repeated(items: list[Any]) -> list[Any]:
    return items * (1 + _INFLATED // len(json.dumps(items)))


def _slots(root: Any) -> Iterator[Slot]:
    pending = [root]
    while pending:
        if isinstance(holder := pending.pop(), dict | list):
            for key in holder if isinstance(holder, dict) else range(len(holder)):
                yield holder, key
                pending.append(holder[key])


def _expressions(tree: ast.AST) -> list[ast.expr]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.expr)]
