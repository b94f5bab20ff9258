"""Finding the text that an expression builds, from tokens alone."""

import re

from backtrail.evidence.computer import network
from backtrail.evidence.computer.encodings import unescape
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, UNKNOWN, Value, join
from backtrail.lazy import compiled

_TOKEN = compiled(
    r"""(?<![:\\$])(?://|\#\ )[^\n]*+|(?P<token>"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?"""
    r"""|`(?:\\.|[^`\\])*+`?|\w++|[^\s$@])""",
    re.DOTALL,
)
_INTERPOLATION = compiled(r"[$#]\{([^{}]*+)\}|\$ENV\{(\w++)\}")
_LIST = compiled(r"""(?:%w|qw)[\[(]([^\])]*+)|(?<![\w\])])\[(\s*+["'][^\]]*+)""")
_HOME = ("homedir", "home", "HOME", "UserHomeDir")
_WINDOW = 60
QUOTES = "\"'`"


class Tokens:
    def __init__(self, machine: Machine, code: str) -> None:
        self._machine = machine
        self._code = code
        self._matches = [match for match in _TOKEN.finditer(code) if match["token"]]
        self.all: list[str] = [match["token"] for match in self._matches]
        self.assigned: dict[str, int] = {}
        """For each variable, the token at which its latest value starts."""

    def at(self, index: int) -> str:
        return self.all[index] if 0 <= index < len(self.all) else ";"

    def line(self, index: int) -> str:
        position = self._matches[index].start()
        before = self._code[max(position - 200, 0) : position].rpartition("\n")[2]
        return before + self._code[position : position + 400].partition("\n")[0]

    def listed(self) -> list[str]:
        """The members of the lists of names in the code, over which it may loop."""
        lists = [words or strings for words, strings in _LIST.findall(self._code)]
        return [name for text in lists for name in re.findall(r"[\w.~/*-]++", text)][:20]

    def field(self, start: int, names: frozenset[str]) -> Value | None:
        """A field of the object that starts here."""
        for index in range(start, start + _WINDOW) if self.at(start) == "{" else ():
            if self.at(index) == "}":
                break
            if self.at(index).strip(QUOTES) in names:
                shorthand = self.at(index + 1) != ":"
                return self.expressions(index if shorthand else index + 2)[0]
        return None

    def expressions(self, start: int) -> list[Value]:
        """The comma-separated expressions from here to the end of the call or statement."""
        self._machine.spend(2)
        expressions: list[list[Value]] = [[]]
        separator, depth = " ", 0
        for index, token in enumerate(self.all[start : start + _WINDOW], start):
            depth += (token in "([{") - (token in ")]}")
            if depth < 0 or token == ";" or (index > start and not depth and self._is_new(index)):
                break
            separator = "/" if token == "join" else separator
            if token != ",":
                expressions[-1] += self._operand(index)
            elif depth:
                expressions[-1].append(Value(separator))
            else:
                expressions.append([])
        return [join(parts) if parts else ANYTHING for parts in expressions]

    def _is_new(self, index: int) -> bool:
        """Whether a statement starts here, after one that has no semicolon."""
        gap = self._code[self._matches[index - 1].end() : self._matches[index].start()]
        return "\n" in gap and self.all[index - 1] not in ",+." and self.all[index] not in ")]}"

    def _operand(self, index: int) -> list[Value]:
        token, following = self.all[index], self.at(index + 1)
        if following == ":" or self.at(index - 2) == "require" or token == "glob":
            return []
        if token.strip(QUOTES) in _HOME and token[1:-1] != "home":
            return [Value("~")]
        if token[0] in QUOTES:
            self._machine.spend(text=token)
            return [Value(_INTERPOLATION.sub(self._interpolated, unescape(token[1:-1])))]
        if not token.isidentifier() or following in "([{":
            return []
        value = self._variable(token)
        # A dot joins strings in Perl and PHP, and picks a member elsewhere.
        return [] if following == "." and value.text == UNKNOWN else [value]

    def _variable(self, name: str) -> Value:
        # Taking it out while it is read stops a definition that refers to itself.
        start = self.assigned.pop(name, None)
        if start is None:
            return network.variable(name) if name.isupper() else ANYTHING
        value = self.expressions(start)[0]
        self.assigned[name] = start
        return value

    def _interpolated(self, match: re.Match[str]) -> str:
        name = match[1] or match[2] or ""
        text = "~" if "home" in name.lower() else self._variable(name).text
        self._machine.spend(0, text)
        return text
