"""One command, with its arguments sorted into the roles that `programs.toml` gives them."""

import posixpath
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import pairwise

from msgspec import Struct

from backtrail.evidence.computer.knowledge import Words, by_name, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import EMPTY, Value
from backtrail.text.caching import remembered


class Program(Struct, dict=True, forbid_unknown_fields=True):
    """The fields are described in `programs.toml`."""

    does: str = "filter"
    operands: str = "value"
    options: dict[str, Words] = {}
    flags: dict[str, Words] = {}
    language: str = ""
    output: str = ""
    marks: str = ""
    address: str = ""

    @cached_property
    def roles(self) -> dict[str, str]:
        """Each declared option, with the role of its value: none, for a flag."""
        flags = {name: "" for names in self.flags.values() for name in names}
        return flags | {n: role for role, names in reversed(self.options.items()) for n in names}


_OTHER = Program(does="other")
_UNSORTED = ("nothing", "echo", "printf", "other")
"""The behaviours that take their arguments as they come."""


@cache
def _programs() -> tuple[dict[str, Program], set[str]]:
    """The entries by name, and the names of the programs that have subcommands."""
    programs = by_name(load("shell/programs.toml", dict[str, Program]))
    return programs, {name.partition(":")[0] for name in programs if ":" in name[1:]}


@remembered(1.5)
def program_name(word: str) -> str:
    name = posixpath.basename(word).lower().removesuffix(".exe")
    unversioned = name.partition(".")[0].rstrip("0123456789")
    return unversioned if unversioned in ("python", "pip", "php", "mkfs") else name


def is_known_program(word: str) -> bool:
    name = program_name(word)
    return any(name in names for names in _programs())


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
        if self.arguments and self.program.does not in _UNSORTED:
            self._sort()

    def all(self, *roles: str) -> list[Value]:
        values: list[Value] = []
        for role in roles:
            values += self._roles.get(role, ())
        return values

    def texts(self, *roles: str) -> list[str]:
        values = self.all(*roles)
        return [value.text for value in values] if values else []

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
            if options_ended or argument.text[:1] != "-" or argument.text == "-":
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
        declared = self.program.roles
        name, equals, attached = argument.text.partition("=")
        # PowerShell's long options have one dash and any case.
        name = name.lower() if len(name) > 3 and name.lower() in declared else name
        if not name.startswith("--") and name not in declared:
            name, attached = self._take_cluster(argument.text)
            equals = attached
        self._flags.add(name)
        role = declared.get(name, "")
        if role and (equals or pending):
            value = argument.saying(attached) if equals else pending.pop()
            self._roles.setdefault(role, []).append(value)
        return role

    def _take_cluster(self, text: str) -> tuple[str, str]:
        """Read `-xzfNAME` up to the first letter that takes a value."""
        # A long word with dashes in it, such as a compiler takes, is no cluster.
        for position, letter in enumerate(text[1:] if text[1:].isalpha() else text[1:20], start=2):
            self._flags.add(f"-{letter}")
            if self.program.roles.get(f"-{letter}"):
                return f"-{letter}", text[position:]
        return "", ""


def _look_up(name: str, arguments: list[Value]) -> tuple[Program, list[Value]]:
    """The entry for the longest subcommand, and the arguments that are left for it."""
    programs, families = _programs()
    if name in families:
        for start in range(len(arguments)):
            for end in (start + 3, start + 2, start + 1):
                key = ":".join([name, *(word.text for word in arguments[start:end])])
                if key in programs:
                    # An endpoint or a folder matters even when it comes before the subcommand.
                    role = programs[key].roles.get
                    pairs = pairwise(arguments[:start])
                    kept = [
                        w for p in pairs if role(p[0].text) in ("endpoint", "folder") for w in p
                    ]
                    return programs[key], [*kept, *arguments[end:]]
            # Only options, and their values, can come before a subcommand.
            if not any(
                word.text.startswith("-") for word in arguments[max(start - 1, 0) : start + 1]
            ):
                break
    return programs.get(name, _OTHER), arguments
