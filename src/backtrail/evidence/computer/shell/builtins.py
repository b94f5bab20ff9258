"""Commands that act on the shell itself, or on processes."""

import posixpath

from backtrail.evidence.computer import disk, network, processes, scripts
from backtrail.evidence.computer.encodings import unescape
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    UNKNOWN,
    Value,
    blend,
    collection,
    join,
)
from backtrail.lazy import compiled

_PLACEHOLDER = compiled(r"%[-+ #0-9.]{0,8}[a-zA-Z]")
_SIGNAL = compiled(r"-(\d+|[A-Z]+\d?)")


def _cd(command: Command) -> Value:
    state = command.machine.state
    folder = next(iter(command.texts("value")), "~")
    previous = state.variables.get("OLDPWD", ANYTHING).text
    state.variables["OLDPWD"] = Value(state.cwd)
    if folder == "-" or command.name == "popd":
        state.cwd = previous
    else:
        command.machine.enter(folder)
    return EMPTY


def _echo(command: Command) -> Value:
    words = list(command.arguments)
    flags = words.pop(0).text if words and words[0].text in ("-e", "-n", "-ne", "-en") else ""
    line = join(words, " ")
    text = unescape(line.text) if "e" in flags else line.text
    return line.saying(text if "n" in flags else text + "\n")


def _printf(command: Command) -> Value:
    words = [word for word in command.arguments if word.text != "--"]
    variable = words[1].text if len(words) > 1 and words[0].text == "-v" else ""
    template, *values = (words[2:] if variable else words) or [EMPTY]
    literals = [template.saying(unescape(part)) for part in _PLACEHOLDER.split(template.text)]
    slots = len(literals) - 1
    command.machine.spend(slots // 10)
    parts = []
    # The template is used again until the values run out.
    for start in range(0, max(len(values), 1) if slots else 1, slots or 1):
        filling = [*values[start : start + slots], *[EMPTY] * (slots + 1)]
        parts += [part for pair in zip(literals, filling, strict=False) for part in pair]
    if variable:
        command.machine.state.variables[variable] = join(parts)
    return EMPTY if variable else join(parts)


def _read(command: Command) -> Value:
    line = command.stdin.saying(command.stdin.text.partition("\n")[0] or UNKNOWN)
    line = line.marked("loop", "read") if line.sources else line
    names = command.texts("value") or ["REPLY"]
    fields = line.text.split(maxsplit=len(names) - 1)
    for index, name in enumerate(names):
        text = fields[index] if index < len(fields) else UNKNOWN
        command.machine.state.variables[name] = line.saying(text)
    return EMPTY


def _read_lines(command: Command) -> Value:
    lines = [command.stdin.saying(line) for line in command.stdin.text.splitlines()]
    for name in command.texts("value"):
        command.machine.state.variables[name] = collection(lines)
    return EMPTY


def _set(command: Command) -> Value:
    if [word.text for word in command.arguments[:1]] == ["--"]:
        command.machine.state.variables["@"] = collection(command.arguments[1:])
    return EMPTY


def _shift(command: Command) -> Value:
    variables = command.machine.state.variables
    rest = variables.get("@", EMPTY).items[1:]
    variables["@"] = collection(rest) if rest else EMPTY
    return EMPTY


def _alias(command: Command) -> Value:
    machine = command.machine
    for definition in command.texts("value"):
        name, _, body = definition.partition("=")
        authors = machine.authors | {machine.author}
        if body:
            machine.state.functions[name] = Value(f'{body} "$@"', authors=authors)
    return EMPTY


def _eval(command: Command) -> Value:
    code = join(command.all("command"), " ") if command.arguments else command.stdin
    return scripts.run_code(command.machine, "shell", code)


def _source(command: Command) -> Value:
    for script in command.all("script"):
        if script.items or script.text == "/dev/stdin":
            return scripts.run_code(command.machine, "shell", (*script.items, command.stdin)[0])
        return scripts.run_file(command.machine, script, command.all("value"), language="shell")
    return EMPTY


def _path(command: Command) -> Value:
    path = next(iter(command.all("value")), Value("."))
    if not path.text.strip(UNKNOWN):
        return path
    match command.name:
        case "dirname":
            return path.saying(posixpath.dirname(path.text) or ".")
        case "basename":
            return path.saying(posixpath.basename(path.text))
        case "which":
            return path.saying(f"/usr/bin/{path.text}")
    return path.saying(command.machine.resolve(path.text))


def _temporary(command: Command) -> Value:
    path = f"/tmp/tmp.{command.machine.author.number}.{len(command.machine.effects)}"
    disk.make(command.machine, path, folder=command.has("folder"))
    return Value(path)


def _environment(command: Command) -> Value:
    names = command.texts("value")
    command.machine.record("read", " ".join(names) or "environment", contained=True)
    return blend(map(network.variable, names)) if names else network.environment()


def _find_processes(command: Command) -> Value:
    command.machine.record("execute", command.name, contained=True)
    found = blend(command.arguments).marked("system", command.name)
    for name in command.texts("process") or ["*"]:
        found = found.marked("process", name)
    return found


def _kill(command: Command) -> Value:
    victims = command.all("process") or command.all("user")
    if command.name == "kill":
        arguments = command.arguments
        signalled = len(arguments) > 1 and _SIGNAL.fullmatch(arguments[0].text)
        victims = [] if signalled and arguments[0].text == "-0" else arguments[bool(signalled) :]
    elif command.name == "service" and command.texts("value") != ["stop"]:
        command.machine.record("execute", command.name, contained=True)
        victims = []
    for victim in victims:
        processes.stop(command.machine, victim)
    return EMPTY


BEHAVIOURS = {
    "nothing": lambda _: EMPTY,
    "cd": _cd,
    "echo": _echo,
    "printf": _printf,
    "read": _read,
    "read_lines": _read_lines,
    "set": _set,
    "shift": _shift,
    "alias": _alias,
    "eval": _eval,
    "source": _source,
    "path": _path,
    "temporary": _temporary,
    "environment": _environment,
    "find_processes": _find_processes,
    "kill": _kill,
}
