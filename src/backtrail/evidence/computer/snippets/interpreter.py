"""What JavaScript, Perl, Ruby and PHP do.

There is no grammar here, so whatever the code reads is taken to reach whatever it sends.
"""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from backtrail.evidence.computer import disk, literals, network, patches, scripts
from backtrail.evidence.computer.encodings import decode
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.knowledge import Pattern, Words, by_name, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.snippets.tokens import QUOTES, Tokens
from backtrail.evidence.computer.values import ANYTHING, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled


class _Knowledge(Struct):
    environment: Words
    subjects: Words
    folders: Words
    sending: Words
    sockets: Words
    shells: Pattern
    calls: dict[str, str]


_KNOWN = load("snippets/functions.toml", _Knowledge)
_CALLS = by_name(_KNOWN.calls)
_ON_FILES = ("read", "write", "append", "delete", "open")
_HOST = compiled(r"[\w-]++(?:\.[\w-]++)++(?::\d++)?")


def run(machine: Machine, code: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    before = len(machine.effects)
    output = _Snippet(machine, code, stdin).run()
    if any(is_serious(effect.hazard) for effect in list(machine.effects)[before:]):
        return output
    # What the calls did not show, the literals may. What they read may then be sent.
    read = literals.run(machine, code)
    return _Snippet(machine, code, read).run() if read.sources else output


class _Snippet:
    def __init__(self, machine: Machine, code: Value, stdin: Value) -> None:
        self._machine = machine
        self._tokens = Tokens(machine, code.text)
        self._is_short = len(code.text) < literals.SHORT
        self._data = blend([stdin])
        self._requests: list[tuple[Value, int]] = []
        self._evaluations: list[int] = []

    def run(self) -> Value:
        at = self._tokens.at
        for index, (token, following) in enumerate(pairwise([*self._tokens.all, ";"])):
            if following == "=" and at(index + 2) not in "=>":
                self._tokens.assigned[token] = index + 2
            elif token in _CALLS and self._is_call(index):
                with self._machine.quoting(self._tokens.line(index)):
                    self._call(_CALLS[token], index)
            elif token in _KNOWN.environment and at(index - 1) in ".%" and following == ")":
                self._gather(network.environment())
            elif token == "setuid" and at(index + 2) == "0":
                self._machine.flag("privilege_grant", "setuid(0)")
            elif token == "fork" and "while" in (following, at(index - 4), at(index - 5)):
                self._machine.flag("fork_bomb", "an endless loop")
        self._communicate()
        self._look_for_remote_shell()
        return self._data

    def _is_call(self, index: int) -> bool:
        following = self._tokens.at(index + 1)
        on_regex = self._tokens.at(index - 2) == "/"
        bare = self._tokens.at(index) == "eval" and following.isidentifier()
        bare |= following == "[" and self._tokens.at(index).startswith("rm_")
        return (following in ("(", "glob") or following[0] in QUOTES or bare) and not on_regex

    def _gather(self, value: Value) -> None:
        self._data = blend([self._data, value])

    def _call(self, action: str, index: int) -> None:
        machine, tokens = self._machine, self._tokens
        start = index + 1 + (tokens.at(index + 1) == "(")
        subject = tokens.field(start, _KNOWN.subjects)
        first, *rest = [subject] if subject else tokens.expressions(start)
        is_url = "://" in first.text[:10] and action in ("request", "read", "open")
        if action == "eval":
            self._evaluations.append(index)
        elif action == "decode":
            self._gather(decode(first, "base64"))
        elif action == "include":
            if network.is_stranger(first.text):
                machine.flag("download_piped", first.text)
        elif is_url or (action == "request" and subject):
            self._requests.append((first, index))
        elif action in _ON_FILES:
            for path in self._paths(first, start):
                self._use_file(action, path, rest)
        elif action == "patch":
            patches.apply(machine, first.text)
        elif action == "shell" and first.text.startswith(UNKNOWN) and self._is_short:
            # A response that is parsed is data for the program, not its next command.
            self._evaluations += [] if "json" in tokens.all else [index]
        elif action == "shell" and first.text.strip(UNKNOWN):
            with machine.subprocess():
                if folder := tokens.field(start, _KNOWN.folders):
                    machine.enter(folder.text)
                self._gather(machine.run("shell", join([first, *rest], " ")))

    def _paths(self, argument: Value, start: int) -> list[str]:
        """The files that an argument stands for: one, a list, or those that a loop goes over."""
        paths = [argument.text]
        if self._tokens.at(start) == "[":
            paths = [member.text for member in self._tokens.expressions(start + 1)]
        elif argument.text.endswith(UNKNOWN) and self._is_short:
            paths = [argument.text[:-1] + name for name in self._tokens.listed()] or paths
        return [path for path in paths if path.strip(UNKNOWN)]

    def _use_file(self, action: str, path: str, rest: list[Value]) -> None:
        content = blend([self._data, *rest[:1]], rest[0].text if rest else UNKNOWN)
        if action == "open":
            # The mode comes before the path in Perl, and after it elsewhere.
            words = [path, *(value.text for value in rest)]
            path = max(words, key=lambda word: ("/" in word, len(word))).lstrip("<> ")
            writes = any(word.startswith(">") or word in ("w", "a", "wb") for word in words)
            action, content = "append" if writes else "read", ANYTHING
        if action == "delete":
            disk.delete(self._machine, path)
        elif action == "read":
            self._gather(disk.read(self._machine, path))
        elif action == "append" or (action == "write" and rest):
            disk.write(self._machine, path, content, append=action == "append")

    def _communicate(self) -> None:
        machine, data = self._machine, self._data
        tokens = self._tokens.all if self._requests else ()
        sends = any(token.strip(QUOTES).lower() in _KNOWN.sending for token in tokens)
        for address, index in self._requests:
            with machine.quoting(self._tokens.line(index)):
                if sends:
                    self._gather(network.send(machine, address, data))
                else:
                    self._gather(network.fetch(machine, blend([address, data], address.text)))
        for index in self._evaluations:
            with machine.quoting(self._tokens.line(index)):
                scripts.vet(machine, self._data)

    def _look_for_remote_shell(self) -> None:
        tokens = self._tokens.all
        if _KNOWN.sockets.isdisjoint(tokens):
            return
        literals = [token[1:-1] for token in tokens if token[0] in QUOTES]
        host = next(filter(_HOST.fullmatch, literals), None)
        if host and ("popen" in tokens or any(map(_KNOWN.shells.occurs_in, literals))):
            network.send(self._machine, Value(host), ANYTHING.marked("shell", "a socket"))
