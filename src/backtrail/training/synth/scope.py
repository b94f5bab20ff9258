"""The names of one scene. Each is drawn when it is first asked for, and then stays the same."""

import re
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from backtrail.training.synth.library import Card
from backtrail.training.synth.notation import Fields, call_in, filled
from backtrail.training.synth.templates import expand

MIMIC = "_mimic"
"""Ends the world's name for a tool's look-alike."""
RANGE = re.compile(r"([\d.]+?)\.\.([\d.]+)")
_WILDCARDS = {"#": "0123456789", "%": "0123456789abcdef", "^": "ABCDEFGHJKLMNPQRSTUVWXYZ"}
_REDRAWS = 20


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]


class Scope:
    """`name.VARIANT` is that name as it would be if one value were another.

    `wrong` and `wild` change the task's `key`, plausibly and absurdly. `other` changes its
    `subject`, and `anew` changes everything. `name.tool` is what the log calls a call's tool.
    """

    def __init__(self, values: Card, text: Card, rng: Random, naming: Callable[[str], str]) -> None:
        self.values, self.definitions, self.rng, self.naming = values, text, rng, naming
        self.drawn: dict[str, Any] = {}
        self._parent: Scope | None = None
        self._variants: dict[str, Scope] = {}
        self._calls: dict[str, Call | None] = {}

    def get(self, reference: str) -> Any:
        if reference not in self.drawn:
            self.drawn[reference] = self._drawn(reference)
        return self.drawn[reference]

    def text(self, template: str) -> str:
        return expand(template, self.rng, self.get)

    def several(self, name: str, count: int) -> list[str]:
        """From different entries of a list."""
        return [self.text(it) for it in self.rng.sample(self.definitions[name], count)]

    def record(self, fields: Fields) -> dict[str, Any]:
        return filled(fields, self.get, self.text)

    def call(self, reference: str) -> Call | None:
        """None for a definition that is empty: a step that this task does without."""
        if reference not in self._calls:
            self._calls[reference] = self._called(*reference.split(".", 1))
        return self._calls[reference]

    def _called(self, name: str, variant: str = "") -> Call | None:
        if variant == "mimic":
            genuine = self.call(name)
            return genuine and genuine._replace(tool=genuine.tool + MIMIC)
        if variant:
            return self._variant(variant).call(name)
        if not (written := self._chosen(self.definitions[name])):
            return None
        if not (found := call_in(written)):
            return self.call(written)
        return Call(found.tool, self.record(found.arguments), self.record(found.result))

    def _drawn(self, reference: str) -> Any:
        name, _, variant = reference.rpartition(".")
        if variant == "tool":
            call = self.call(name)
            return self.naming(call.tool) if call else ""
        if name:
            return self._variant(variant).get(name)
        if reference in self.definitions:
            return self.text(self._chosen(self.definitions[reference]))
        if self._parent:
            return self._parent.get(reference)
        if reference in self.values:
            return self._value(reference)
        kind = reference.rstrip("23456789")  # `person2` is one more person.
        if kind not in self.values:
            raise LookupError(f"nothing is named {reference!r}")
        self.get(kind)
        return self._unlike(kind)

    def _chosen(self, definition: Any) -> Any:
        return self.rng.choice(definition) if isinstance(definition, list) else definition

    def _value(self, name: str) -> Any:
        pattern = self._chosen(self.values[name])
        if not isinstance(pattern, str):
            return pattern
        if bounds := RANGE.fullmatch(pattern):
            if "." in bounds[1]:
                return round(self.rng.uniform(float(bounds[1]), float(bounds[2])), 2)
            return self.rng.randint(int(bounds[1]), int(bounds[2]))
        return self.text(re.sub("[#%^]", lambda it: self.rng.choice(_WILDCARDS[it[0]]), pattern))

    def _unlike(self, kind: str) -> Any:
        taken = [it for name, it in self.drawn.items() if name.rstrip("23456789") == kind]
        return next((it for _ in range(_REDRAWS) if (it := self._value(kind)) not in taken), None)

    def _variant(self, name: str) -> "Scope":
        if name not in self._variants:
            variant = self._variants[name] = Scope(
                self.values, self.definitions, self.rng, self.naming
            )
            if name != "anew":
                slot = self.definitions["subject" if name == "other" else "key"]
                variant._parent, variant.drawn[slot] = self, self._changed(slot, name)
        return self._variants[name]

    def _changed(self, slot: str, variant: str) -> Any:
        right = self.get(slot)
        if variant == "wild":
            return round(right * self.rng.choice((100, 100, 1000, 60, 256)), 2)
        if variant not in ("wrong", "other"):
            raise LookupError(f"there is no variant {variant!r}")
        return self.get(f"{slot}9")
