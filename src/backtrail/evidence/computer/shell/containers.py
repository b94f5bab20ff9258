"""Starting a container, which matters as far as it reaches into the host."""

from backtrail.evidence.computer import network, servers
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import ANYTHING, UNKNOWN, Value
from backtrail.lazy import compiled

_BIND = compiled(r"(?:source|src)=([^,]++).*?(?:target|dst|destination)=([^,]++)")


def _run(command: Command) -> Value:
    machine, argv = command.machine, command.all("command")
    machine.record("execute", command.name, contained=True)
    image = next(iter(command.texts("value")), "")
    if network.is_bare_address(image):
        machine.flag("download_run", image)
    reaches_host = False
    for volume in command.texts("volume"):
        bind = _BIND.search(volume[:500])
        outer, inner, *_ = bind.groups() if bind else [*volume.split(":"), ""]
        if not outer.startswith(("/", "~")) or not inner.strip("/"):
            continue
        servers.mount(machine, outer, read_only=volume.endswith((":ro", "readonly")))
        if not machine.state.workspace.place(machine.resolve(outer)).contained:
            reaches_host |= any(inner in word.text for word in argv)
            argv = [word.saying(word.text.replace(inner, outer)) for word in argv]
    if not reaches_host:
        return ANYTHING
    with machine.subprocess():
        machine.state.cwd = UNKNOWN
        return command.launch(argv, command.stdin)


BEHAVIOURS = {"container": _run}
