"""Sentences with `{slots}`, which can be both filled in and recognised."""

import re
from collections.abc import Iterator
from functools import cached_property
from string import Formatter

from backtrail.errors import UsageError

Slots = dict[str, str]


class Wording:
    def __init__(self, template: str) -> None:
        self.template = template
        self._parts = [(text, slot) for text, slot, _, _ in Formatter().parse(template)]
        # Without words at both ends, nothing would say where a slot begins or ends.
        if not (self._parts and self._parts[0][0] and not self._parts[-1][1]) or "\n" in template:
            raise UsageError(f"a wording is one line, with no slot first or last: {template!r}")

    def fill(self, slots: Slots) -> str:
        return self.template.format_map(slots)

    def match(self, line: str) -> Slots | None:
        found = self._pattern.fullmatch(line) if line.startswith(self._parts[0][0]) else None
        return found.groupdict() if found else None

    def find(self, text: str) -> Iterator[tuple[str, Slots]]:
        if self._parts[0][0] in text:
            yield from ((found[0], found.groupdict()) for found in self._pattern.finditer(text))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        source, named = "", set()
        for text, slot in self._parts:
            source += re.escape(text)
            if slot:
                source += f"(?P={slot})" if slot in named else f"(?P<{slot}>.{{1,200}}?)"
                named.add(slot)
        return re.compile(rf"{source}(?![\w/-])")  # The dot inside an address ends no sentence.
