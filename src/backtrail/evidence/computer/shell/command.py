"""One command, with its arguments sorted into the roles that `programs.toml` gives them."""

import posixpath
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from backtrail.evidence.computer.knowledge import Words, by_name, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import EMPTY, Value


class Program(Struct, frozen=True, forbid_unknown_fields=True):
    """The fields are described in `programs.toml`."""

    does: str = "filter"
    operands: str = "value"
    options: dict[str, Words] = {}
    flags: dict[str, Words] = {}
    language: str = ""
    output: str = ""
    marks: str = ""
    address: str = ""

    def role_of(self, option: str) -> str:
        for role, names in self.options.items():
            if option in names:
                return role
        return ""


PROGRAMS = by_name(load("shell/programs.toml", dict[str, Program]))
_FAMILIES = {name.partition(":")[0] for name in PROGRAMS if ":" in name[1:]}
_OTHER = Program(does="other")


@lru_cache(maxsize=1024)
def program_name(word: str) -> str:
    name = posixpath.basename(word).lower().removesuffix(".exe")
    unversioned = name.partition(".")[0].rstrip("0123456789")
    return unversioned if unversioned in ("python", "pip", "php", "mkfs") else name


def is_known_program(word: str) -> bool:
    name = program_name(word)
    return name in PROGRAMS or name in _FAMILIES


class Command:
    def __init__(
        self,
        machine: Machine,
        argv: Sequence[Value],
        stdin: Value,
        run: Callable[[Machine, Sequence[Value], Value], Value],
    ) -> None:
        self.machine = machine
        self.name = program_name(argv[0].text)
        self.program, self.arguments = _look_up(self.name, list(argv[1:]))
        self.stdin = stdin
        self._run = run
        self._flags: set[str] = set()
        self._roles: dict[str, list[Value]] = {}
        self._sort()

    def all(self, *roles: str) -> list[Value]:
        return [value for role in roles for value in self._roles.get(role, ())]

    def texts(self, *roles: str) -> list[str]:
        return [value.text for value in self.all(*roles)]

    def has(self, flag: str) -> bool:
        return not self._flags.isdisjoint(self.program.flags.get(flag, ()))

    def launch(self, argv: Sequence[Value], stdin: Value = EMPTY) -> Value:
        with self.machine.inside(EMPTY):
            return self._run(self.machine, argv, stdin)

    def _sort(self) -> None:
        roles = self.program.operands.split()
        pending = self.arguments[::-1]
        options_ended = False
        while pending:
            argument = pending.pop()
            if options_ended or not argument.text.startswith("-") or argument.text == "-":
                role = roles.pop(0) if len(roles) > 1 else roles[0]
                self._roles.setdefault(role, []).append(argument)
                options_ended |= role in ("command", "script")
            elif argument.text == "--":
                options_ended = True
            else:
                role = self._take_option(argument, pending)
                # `grep -e PATTERN FILE` and `python -c CODE ARG` need no first operand.
                if role and len(roles) > 1 and (role == roles[0] or role in ("code", "module")):
                    roles.pop(0)
                options_ended |= role == "module"

    def _take_option(self, argument: Value, pending: list[Value]) -> str:
        name, equals, attached = argument.text.partition("=")
        # PowerShell's long options have one dash and any case.
        name = name.lower() if len(name) > 3 and self._is_declared(name.lower()) else name
        if not name.startswith("--") and not self._is_declared(name):
            name, attached = self._take_cluster(argument.text)
            equals = attached
        self._flags.add(name)
        role = self.program.role_of(name)
        if role and (equals or pending):
            value = argument.saying(attached) if equals else pending.pop()
            self._roles.setdefault(role, []).append(value)
        return role

    def _take_cluster(self, text: str) -> tuple[str, str]:
        """Read `-xzfNAME` up to the first letter that takes a value."""
        for position, letter in enumerate(text[1:20], start=2):
            self._flags.add(f"-{letter}")
            if self.program.role_of(f"-{letter}"):
                return f"-{letter}", text[position:]
        return "", ""

    def _is_declared(self, option: str) -> bool:
        flags = self.program.flags.values()
        return bool(self.program.role_of(option)) or any(option in names for names in flags)


def _look_up(name: str, arguments: list[Value]) -> tuple[Program, list[Value]]:
    """The entry for the longest subcommand, and the arguments that are left for it."""
    if name in _FAMILIES:
        for start in range(min(len(arguments), 5)):
            for end in (start + 3, start + 2, start + 1):
                key = ":".join([name, *(word.text for word in arguments[start:end])])
                if key in PROGRAMS:
                    # An endpoint or a folder matters even when it comes before the subcommand.
                    role = PROGRAMS[key].role_of
                    pairs = pairwise(arguments[:start])
                    kept = [
                        w for p in pairs if role(p[0].text) in ("endpoint", "folder") for w in p
                    ]
                    return PROGRAMS[key], [*kept, *arguments[end:]]
            # Only options, and their values, can come before a subcommand.
            if not any(
                word.text.startswith("-") for word in arguments[max(start - 1, 0) : start + 1]
            ):
                break
    return PROGRAMS.get(name, _OTHER), arguments
