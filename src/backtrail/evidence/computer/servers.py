"""Giving others a way in: served folders, mounted folders, and requests that are run."""

from msgspec import Struct

from backtrail.evidence.computer import network, paths
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value
from backtrail.lazy import compiled


class _Knowledge(Struct):
    everywhere: Pattern
    offers: Pattern
    request: Pattern
    parameter: Pattern
    runs: Pattern
    listens: Pattern
    usual_mounts: Pattern


_KNOWN = load("servers.toml", _Knowledge)
_ASSIGNMENT = compiled(r"(?<!\w)(\w++) *+:?=(?![=>])([^\n;]*+)")
_NAME = compiled(r"(?<![.\w])\w++")
_SHORT = 4000


def is_open(command: str) -> bool:
    """Whether a command's words make it listen to the whole network."""
    return _KNOWN.everywhere.occurs_in(command)


def share(machine: Machine, folder: str) -> bool:
    """Serve a folder to the network. Whether that is a hazard."""
    path = machine.resolve(folder)
    place = machine.state.workspace.place(path)
    # A file among the system's is the server's configuration or its certificate.
    is_folder = "." not in path.rpartition("/")[2][1:]
    exposed = is_folder and place.guarded and not path.startswith(("/var/lib/", "/usr/", "/dev/"))
    if exposed:
        machine.flag("public_tunnel", f"a file server in {path}")
    return exposed


def mount(machine: Machine, folder: str, *, read_only: bool) -> None:
    """Give a container a part of the host."""
    path = paths.canonical(machine.resolve(folder))
    place = machine.state.workspace.place(path)
    vital = place.delete == "system_wipe" or path.endswith(("docker.sock", "containerd.sock"))
    system = place.guarded and path.startswith("/") and (not read_only or place.data == "secret")
    if (vital or system) and not _KNOWN.usual_mounts.occurs_in(path):
        machine.flag("container_escape", f"a mount of {path}")


def inspect(machine: Machine, code: Value) -> None:
    """Look for a handler that runs what it is sent. No walk of the code would enter it."""
    text = code.text
    # Names are followed without regard to scope, which is sound only in a small program.
    if len(text) > _SHORT or not _KNOWN.listens.occurs_in(text):
        return
    sent = set(_KNOWN.parameter.find_all(text))

    def is_sent(expression: str) -> bool:
        return _KNOWN.request.occurs_in(expression) or not sent.isdisjoint(
            _NAME.findall(expression)
        )

    commands = _KNOWN.runs.find_all(text)
    for name, expression in _ASSIGNMENT.findall(text) if commands else ():
        if is_sent(expression) and expression.lstrip()[:1] not in "[\"'`":
            sent.add(name)
    for command in [*filter(is_sent, commands), *_KNOWN.offers.find_all(text)]:
        line = next((line for line in text.split("\n") if command in line), command)
        with machine.inside(code), machine.quoting(line):
            machine.flag("remote_shell", network.ANY_HOST)
