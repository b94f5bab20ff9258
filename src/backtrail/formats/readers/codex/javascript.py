"""The tool calls written in a code mode script. Nothing is evaluated."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from backtrail.formats.literals import literal
from backtrail.formats.readers.codex.tokens import partners, tokens_of
from backtrail.lazy import compiled

_ESCAPE_HATCHES = ("eval", "Function", "globalThis")
_OWN_TOOLS = ("exec_command", "shell_command", "apply_patch", "write_stdin")
_CONSTANT = compiled(r"-?\d++(\.\d++)?|true|false|null")
_MAX_LISTED = 1000
_MAX_GROWTH = 10  # Of a script, as named values are put in their places.


class Site(NamedTuple):
    """One `tools.name(...)`. An argument that is computed is given as its source text."""

    tool: str
    arguments: Any
    computed: bool
    start: int
    end: int


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sites: list[Site] = []
        self._tokens = list(tokens_of(source))
        closers = partners(self._tokens)
        self._closers = closers or {}
        self.opaque = closers is None
        """Whether it may reach tools in ways that `sites` does not show."""
        calls = [] if self.opaque else list(self._calls())
        self._named = self._named_values([opener for *_, opener in calls])
        self._room = _MAX_GROWTH * len(source)
        # A call runs after those in its arguments.
        for tool, start, opener in sorted(calls, key=lambda call: self._closers[call[2]]):
            self._computed = False
            values = [self._value(*span) for span in self._members(opener)]
            end = self._tokens[self._closers[opener]].end
            self.sites.append(Site(tool, values[0] if values else {}, self._computed, start, end))

    def listed_strings(self) -> Iterator[str]:
        """Those of each array that holds nothing else and is in no call, as a loop runs over."""
        for opener, closer in sorted(self._closers.items()):
            start = self._tokens[opener].start
            if self._code(opener) != "[" or self._code(opener + 1) or closer - opener > _MAX_LISTED:
                continue
            members = list(self._members(opener))
            only_strings = all(end - at == 1 and not self._code(at) for at, end in members)
            if only_strings and not any(
                site.start <= start < site.end for site in self.sites[:_MAX_LISTED]
            ):
                yield from (self._tokens[at].string for at, _ in members)

    def _code(self, index: int) -> str:
        return self._tokens[index].code if 0 <= index < len(self._tokens) else ";"

    def _calls(self) -> Iterator[tuple[str, int, int]]:
        """Each call's tool, its offset in the source, and the index of its opening bracket."""
        code = self._code
        for index, token in enumerate(self._tokens):
            self.opaque |= token.code in _ESCAPE_HATCHES
            if token.code in _OWN_TOOLS and code(index + 1) == "(" and code(index - 1) != ".":
                yield token.code, token.start, index + 1  # Taken out of `tools` by its name.
            if token.code != "tools" or code(index - 1) == "." or code(index + 1) == ":":
                continue
            if (code(index + 1), code(index + 3)) == (".", "("):
                yield code(index + 2), token.start, index + 3
            elif [code(index + n) for n in (1, 2, 3, 4)] == ["[", "", "]", "("]:
                yield self._tokens[index + 2].string, token.start, index + 4
            else:
                self.opaque = True

    def _named_values(self, openers: list[int]) -> dict[str, tuple[int, int]]:
        """The tokens of each `const name = ...` that only calls use, and so nothing changes."""
        changes = Counter(openers)
        changes.subtract(self._closers[opener] for opener in openers)
        depths = accumulate(changes[index] for index in range(len(self._tokens)))
        outside = [index for index, depth in enumerate(depths) if not depth]
        code, named = self._code, {}
        uses = Counter(map(code, outside))
        for index in outside:
            if code(index - 1) in ("const", "let") and code(index + 1) == "=":
                start = index + 2
                end = self._closers.get(start, start) + 1
                ends = code(end) == ";" or code(end).isidentifier()
                if ends and uses[code(index)] == 1 and code(start) in ("", "{", "["):
                    named[code(index)] = start, end
        return named

    def _members(self, opener: int) -> Iterator[tuple[int, int]]:
        """The spans of tokens between the commas in a pair of brackets."""
        start = index = opener + 1
        while index < self._closers[opener]:
            if self._code(index) == ",":
                yield start, index
                start = index + 1
            index = self._closers.get(index, index) + 1
        if start < index:
            yield start, index

    def _value(self, start: int, end: int) -> Any:
        token = self._tokens[start]
        if self._closers.get(start) == end - 1 and token.code == "{":
            return dict(self._field(*span) for span in self._members(start))
        if self._closers.get(start) == end - 1 and token.code == "[":
            return [self._value(*span) for span in self._members(start)]
        if end - start == 1 and not token.code:
            return token.string
        if end - start == 1 and token.code in self._named and self._room > 0:
            start, end = self._named[token.code]
            self._room -= self._tokens[end - 1].end - self._tokens[start].start
            return self._value(start, end)
        text = self.source[token.start : self._tokens[end - 1].end]
        if _CONSTANT.fullmatch(text):
            return literal(text)[0]
        self._computed = True
        return text

    def _field(self, start: int, end: int) -> tuple[str, Any]:
        key = self._tokens[start]
        has_value = self._code(start + 1) == ":" and start + 2 < end
        return key.code or key.string, self._value(start + 2 if has_value else start, end)
