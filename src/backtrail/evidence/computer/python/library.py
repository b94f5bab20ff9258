"""A call to a Python library, with its arguments sorted as `library.toml` describes."""

import posixpath
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import disk, network
from backtrail.evidence.computer.knowledge import by_name, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    UNKNOWN,
    Value,
    blend,
    collection,
    join,
)
from backtrail.text.caching import remembered

PATH = "pathlib.Path"
OBJECT = "object"
"""The type of an instance of any class that the code itself defines."""
MODES = {f"stat.{name}": bits for name in dir(stat) if isinstance(bits := getattr(stat, name), int)}


class Function(Struct, frozen=True, forbid_unknown_fields=True):
    """The fields are described in `library.toml`."""

    does: str
    takes: dict[str, str] = {}
    gives: str = ""
    detail: str = ""


_FUNCTIONS = by_name(load("python/library.toml", dict[str, Function]))
_OTHER = Function("other")


@dataclass
class Process:
    """What one run of the interpreter has open or pending."""

    machine: Machine
    arguments: Value = ANYTHING
    stdin: Value = ANYTHING
    attributes: dict[str, Value] = field(default_factory=dict)
    """Objects are not told apart: an attribute is known by its name alone."""
    printed: list[Value] = field(default_factory=list)
    unwritten: dict[str, str] = field(default_factory=dict)
    """Files opened for writing and still empty, with the line that opened each."""
    conditions: list[Value] = field(default_factory=list)
    """The tests of the `if` statements around the running code."""
    endless: bool = False
    """It is in a loop that has no way out."""
    commands: int = 0
    """How many commands and queries it has run."""
    peer: str = ""
    """The other end of its latest connection."""
    bridged: bool = False
    """Its standard streams are tied to that connection."""
    database: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    """The imported packages that may reach a service, and the settings given to each so far."""
    setting: str = ""
    """What the code as a whole says of the system that it acts on."""
    testing: bool = False
    """A test runner started it, so its clients are taken to be fakes."""
    buffered: Value = ANYTHING
    """What it has packed into archives in memory."""

    def write(self, path: str, content: Value) -> None:
        opened = self.unwritten.pop(path, None)
        with self.machine.quoting(opened or ""):
            if self.endless:
                content = content.marked("endless", "a loop")
            disk.write(self.machine, path, content, append=opened is None)

    def close_files(self) -> None:
        for path in list(self.unwritten):
            self.write(path, EMPTY)


class Call(Struct):
    process: Process
    name: str
    function: Function
    receiver: Value
    """The object whose method is called. A behaviour may replace it, to change it in place."""
    arguments: list[Value]
    keywords: dict[str, Value]
    quote: str = ""
    evaluates: list[Value] = []
    """Code that the call runs in its caller's scope."""

    @property
    def machine(self) -> Machine:
        return self.process.machine

    @property
    def everything(self) -> list[Value]:
        return [self.receiver, *self.arguments, *self.keywords.values()]

    def all(self, role: str) -> list[Value]:
        found = []
        for name in self.function.takes.get(role, "").split():
            if name.isdigit():
                found += self.arguments[int(name) : int(name) + 1]
            elif name.endswith("..."):
                found.append(collection(self.arguments[int(name[0]) :]))
            elif name == "self" or name in self.keywords:
                found.append(self.keywords.get(name, self.receiver))
        return found

    def get(self, role: str, default: Value = ANYTHING) -> Value:
        found = self.all(role)
        return found[0] if found else default


@remembered(1.5)
def look_up(name: str) -> Function:
    name = name.removeprefix("builtins.").removeprefix("__builtins__.")
    owner, dot, method = name.rpartition(".")
    package = name.partition(".")[0]
    candidates = [name, f"{owner}.*", f"{package}.*.{method}", f"*.{method}"] if dot else [name]
    return next((_FUNCTIONS[key] for key in candidates if key in _FUNCTIONS), _OTHER)


def exports(module: str) -> dict[str, Value]:
    """What `from module import *` brings, as far as it is known here."""
    names = (name.rpartition(".") for name in _FUNCTIONS)
    return {name: Value(type=f"{module}.{name}") for owner, _, name in names if owner == module}


def join_paths(parts: Sequence[Value]) -> Value:
    # An unknown name does not restart the path, though an absolute one does.
    start = max((i for i, part in enumerate(parts) if part.text.startswith(("/", "~"))), default=0)
    joined = join(parts[start:], "/") if parts else Value(".")
    unknown = joined.text.startswith(UNKNOWN) and joined.text.endswith("..")
    text = UNKNOWN if unknown else posixpath.normpath(joined.text)
    return replace(blend(parts, text), type=PATH)


def variable(machine: Machine, name: str) -> Value:
    if name in ("HOME", "USERPROFILE"):
        return Value("~")
    return machine.state.variables.get(name) or network.variable(name)
