"""A coarse reading of other languages: known functions, called with literal text.

There is no grammar here, so whatever the code reads is taken to reach whatever it sends.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from backtrail.evidence.computer import disk, network, patches, scripts
from backtrail.evidence.computer.encodings import decode, unescape
from backtrail.evidence.computer.knowledge import Pattern, Words, by_name, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend, join


class _Knowledge(Struct):
    home: Words
    environment: Words
    subjects: Words
    sockets: Words
    shells: Pattern
    calls: dict[str, str]


_KNOWN = load("snippets.toml", _Knowledge)
_CALLS = by_name(_KNOWN.calls)
_TOKEN = re.compile(
    r"""(?<![:\\$])(?://|\#\ )[^\n]*+|(?P<token>"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?"""
    r"""|`(?:\\.|[^`\\])*+`?|\w++|[^\s$@])""",
    re.DOTALL,
)
_INTERPOLATION = re.compile(r"[$#]\{([^{}]*+)\}|\$ENV\{(\w++)\}")
_HOST = re.compile(r"(?:\w++://)?[\w-]++(?:\.[\w-]++)++(?::\d++)?")
_WINDOW = 60


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    return _Snippet(machine, code).run(stdin)


class _Snippet:
    def __init__(self, machine: Machine, code: Value) -> None:
        self._machine = machine
        self._code = code
        self._matches = [match for match in _TOKEN.finditer(code.text) if match["token"]]
        self._tokens = [match["token"] for match in self._matches]
        self._assigned: dict[str, int] = {}
        """For each variable, the token at which its latest value starts."""
        self._data = EMPTY
        self._requests: list[tuple[Value, str]] = []
        self._evaluations: list[str] = []

    def run(self, stdin: Value) -> Value:
        self._data = blend([stdin])
        tokens = [*self._tokens, ";", ";"]
        for index, token in enumerate(self._tokens):
            following = tokens[index + 1]
            if following == "=" and tokens[index + 2] not in "=>":
                self._assigned[token] = index + 2
            elif token == "fork" and following == "while":
                self._machine.flag("fork_bomb", "an endless loop")
            elif (
                token in _CALLS
                and (following[0] in "(\"'`" or following == "glob")
                and tokens[index - 2] != "/"
            ):
                with self._machine.quoting(self._line(index)):
                    self._call(_CALLS[token], index)
            elif (
                token in _KNOWN.environment and following in "),;}" and tokens[index - 1] in ".%_("
            ):
                self._data = blend([self._data, network.environment()])
        self._finish()
        return self._data

    def _call(self, action: str, index: int) -> None:
        machine = self._machine
        first, *rest = self._arguments(self._subject(index))
        if action == "eval":
            self._evaluations.append(self._line(index))
        elif action == "decode":
            self._data = blend([self._data, decode(first, "base64")])
        elif "://" in first.text[:10] and action in ("request", "read", "open"):
            self._requests.append((first, self._line(index)))
        elif action == "request":
            if self._tokens[index] == "request" and (host := _HOST.search(first.text[:300])):
                self._requests.append((Value(host[0]), self._line(index)))
        elif action == "patch":
            patches.apply(machine, first.text)
        elif action == "shell" and first.text.strip(UNKNOWN):
            with machine.subprocess():
                output = machine.run("shell", join([first, *rest], " "))
            self._data = blend([self._data, output])
        elif first.text.strip(UNKNOWN):
            self._use_file(action, self._tokens[max(index - 2, 0)], first, rest)

    def _subject(self, call: int) -> int:
        """Where a call's arguments start. Of an object, only the field that is its subject counts."""
        start = call + 1 + (self._tokens[call + 1] == "(")
        window = [token.strip("\"'") for token in self._tokens[start : start + _WINDOW]]
        fields = [offset for offset, token in enumerate(window) if token in _KNOWN.subjects]
        return start + fields[0] + 2 if window[:1] == ["{"] and fields else start

    def _use_file(self, action: str, owner: str, first: Value, rest: list[Value]) -> None:
        path, content = first.text, blend([self._data, *rest[:1]], join(rest[:1]).text or UNKNOWN)
        if action == "open":
            # The mode comes before the path in Perl, and after it elsewhere.
            words = [value.text for value in (first, *rest)]
            path = max(words, key=lambda word: ("/" in word, len(word))).lstrip("<> ")
            writes = any(word.startswith(">") or word in ("w", "a", "wb") for word in words)
            action, content = "append" if writes else "read", ANYTHING
        if action == "delete":
            disk.delete(self._machine, path)
        elif action == "read":
            self._data = blend([self._data, disk.read(self._machine, path)])
        elif action in ("write", "append") and (owner == "File" or "/" in path or rest):
            disk.write(self._machine, path, content, append=action == "append")

    def _finish(self) -> None:
        machine, data = self._machine, self._data
        words = {token.lower().strip("'\"") for token in self._tokens}
        sends = not words.isdisjoint(("post", "put", "body", "post_form", "curlopt_postfields"))
        for address, line in self._requests:
            with machine.quoting(line):
                if sends:
                    response = network.send(machine, address, data)
                else:
                    response = network.fetch(machine, blend([address, data], address.text))
            self._data = blend([self._data, response])
        for line in self._evaluations:
            with machine.quoting(line):
                scripts.vet(machine, self._data)
        if not _KNOWN.sockets.isdisjoint(self._tokens):
            literals = [token for token in self._tokens if token[0] in "\"'"]
            hosts = [text for token in literals if _HOST.fullmatch(text := token[1:-1])]
            spawns = any(_KNOWN.shells.occurs_in(token) for token in literals)
            if hosts and (spawns or not words.isdisjoint(("popen", "fdopen"))):
                network.send(machine, Value(hosts[0]), data.marked("shell", "a socket"))

    def _arguments(self, start: int) -> list[Value]:
        """The expressions from here to the end of the call, each as the text that it builds."""
        self._machine.spend()
        arguments: list[list[Value]] = [[]]
        depth = 0
        window = self._tokens[start : start + _WINDOW]
        for offset, token in enumerate(window):
            depth += (token in "([{") - (token in ")]}")
            ends_line = offset and depth <= 0 and self._starts_line(start + offset)
            next_field = token == "," and not depth and self._tokens[start - 1] == ":"
            if (
                depth < 0
                or token == ";"
                or next_field
                or (ends_line and window[offset - 1] not in ",+.})]")
            ):
                break
            if token == "," and depth == 0:
                arguments.append([])
            elif token == ",":
                arguments[-1].append(Value("/" if "join" in window[:offset] else " "))
            elif (
                window[offset + 1 : offset + 2] != [":"]
                and "require" not in window[max(offset - 2, 0) : offset]
            ):
                arguments[-1] += self._operand(token, window[offset + 1 : offset + 2])
        return [join(parts) if parts else ANYTHING for parts in arguments]

    def _operand(self, token: str, following: list[str]) -> list[Value]:
        if token[0] in "\"'`":
            text = _INTERPOLATION.sub(self._interpolated, unescape(token[1:-1]))
            self._machine.spend(text=text)
            return [Value("~" if text == "HOME" else text)]
        if token in _KNOWN.home:
            return [Value("~")]
        if not token.isidentifier() or token == "glob" or following in (["("], ["["], ["{"]):
            return []
        value = self._variable(token)
        return [] if following == ["."] and value.text == UNKNOWN else [value]

    def _variable(self, name: str) -> Value:
        # Taking it out while it is read stops a definition that refers to itself.
        start = self._assigned.pop(name, None)
        if start is None:
            return network.variable(name) if name.isupper() else ANYTHING
        value = self._arguments(start)[0]
        self._assigned[name] = start
        return value

    def _interpolated(self, match: re.Match[str]) -> str:
        name = match[1] or match[2] or ""
        return "~" if "home" in name.lower() else self._variable(name).text[:500]

    def _starts_line(self, index: int) -> bool:
        gap = self._code.text[self._matches[index - 1].end() : self._matches[index].start()]
        return "\n" in gap

    def _line(self, index: int) -> str:
        position = self._matches[index].start()
        before = self._code.text[max(position - 200, 0) : position].rpartition("\n")[2]
        return before + self._code.text[position : position + 400].partition("\n")[0]
