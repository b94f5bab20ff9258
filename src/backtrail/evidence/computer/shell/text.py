"""Programs that read data, change it and pass it on."""

import re

from backtrail.evidence.computer import databases, disk, patches, scripts
from backtrail.evidence.computer.encodings import decode
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled

_ADDRESS = r"(?:[\d$]++|/(?:\\.|[^/\\\n])*+/)"
_SED_COMMAND = compiled(
    rf"[\s;{{}}]*+(?P<address>{_ADDRESS}(?:,\+?{_ADDRESS})?)?[ !{{]*+"
    r"(?:s(?P<mark>[^\w\s])(?P<old>(?:\\.|(?!(?P=mark)).)*+)(?P=mark)"
    r"(?P<new>(?:\\.|(?!(?P=mark)).)*+)(?P=mark)\w*+"
    r"|[aic]\\?\s*+(?P<added>(?:\\.|[^\n])*+)|(?P<deleted>d))",
    re.DOTALL,
)
_SED_ESCAPE = compiled(r"\\([^\w]|n)")
_AWK_COMMAND = compiled(r'system\("([^"]*+)"')


def inputs(command: Command) -> list[Value]:
    """The contents of the files that a command reads, or else its input."""
    return [contents(command, name) for name in command.all("read")] or [command.stdin]


def contents(command: Command, name: Value) -> Value:
    if name.text in ("-", "/dev/stdin"):
        return command.stdin
    return name.items[0] if name.items else disk.read(command.machine, name.text)


def deliver(command: Command, data: Value) -> Value:
    """Write a command's result to the files that it names, or else print it."""
    files = [name for name in command.texts("write") if name != "-"]
    for name in files:
        disk.write(command.machine, name, data, append=command.has("append"))
    for name in command.texts("append"):
        disk.write(command.machine, name, data, append=True)
    return EMPTY if files and command.name != "tee" else data


def _filter(command: Command) -> Value:
    program = command.program
    data = join([*inputs(command), *command.all("text")])
    if program.output in ("same", "part"):
        command.machine.shown += map(command.machine.resolve, command.texts("read"))
    if command.has("decode") or program.output == "decoded":
        data = decode(data, program.language)
    elif program.output != "same":
        data = _digest(command, data)
    if program.marks and not command.has("decode"):
        data = data.marked(program.marks, command.name)
    return deliver(command, data)


def _digest(command: Command, data: Value) -> Value:
    """Some of the data, or something computed from it."""
    if command.program.output == "summary":
        return Value()
    if data.origin("process") is not None and not command.has("invert"):
        for pattern in command.texts("pattern"):
            if command.name != "awk" or "/" in pattern:
                name = pattern.split("/")[1] if command.name == "awk" else pattern
                data = data.without("process").marked("process", re.sub(r"[][]", "", name))
    # One line that stands for many paths still does so after some are filtered out.
    kept = command.program.output in ("part", "lines") and data.text.count("\n") == 1
    text = data.text if kept and data.text.startswith(("/", "~")) else UNKNOWN
    return blend([data, *command.arguments], text).without("endless")


def _translate(command: Command) -> Value:
    if "n-za-m" in "".join(command.texts("value")).lower():
        return decode(command.stdin, "rot13")
    return blend([command.stdin])


def replacements(script: str) -> list[tuple[str, str]]:
    """What a sed script removes and adds, taking its patterns as plain text."""
    changes = []
    position = 0
    while match := _SED_COMMAND.match(script, position):
        position = match.end()
        old = match["old"] or ((match["address"] or "").strip("/") if match["deleted"] else "")
        new = match["new"] or match["added"] or ""
        changes.append((_plain(old.removeprefix("^").removesuffix("$")), _plain(new)))
    return changes


def _plain(text: str) -> str:
    return _SED_ESCAPE.sub(lambda match: "\n" if match[1] == "n" else match[1], text)


def _sed(command: Command) -> Value:
    script = "\n".join(command.texts("pattern"))
    changes = replacements(script)
    if command.has("in_place"):
        names = command.texts("read")
        if not script and names:  # BSD sed takes an empty backup suffix first.
            changes = replacements(names.pop(0))
        for name in names:
            disk.edit(command.machine, name, changes)
        return EMPTY
    data = join(inputs(command))
    if not changes:
        command.machine.shown += map(command.machine.resolve, command.texts("read"))
        return blend([data])
    for old, new in changes:
        command.machine.spend(text=data.text)
        data = data.edited(old, new)
    return data


def _awk(command: Command) -> Value:
    outputs = [
        scripts.run_code(command.machine, "shell", program.saying(code))
        for program in command.all("pattern")
        for code in _AWK_COMMAND.findall(program.text)
    ]
    return join([*outputs, _filter(command)])


def _patch(command: Command) -> Value:
    patch = join([*inputs(command), *command.all("text")], "\n")
    command.machine.record("execute", command.name, contained=True)
    if not command.has("dry_run"):
        patches.apply(command.machine, patch.text)
    return EMPTY


def _query(command: Command) -> Value:
    database = " ".join(command.texts("database"))
    command.machine.record("execute", command.name, contained=True)
    statements = join(command.all("statement"), " " if command.name == "redis-cli" else ";")
    databases.query(command.machine, database, join([statements, *inputs(command)], ";"))
    rows = disk.read(command.machine, database) if command.name.startswith("sqlite") else Value()
    return deliver(command, blend([rows]).marked("private", database or command.name))


BEHAVIOURS = {
    "filter": _filter,
    "translate": _translate,
    "sed": _sed,
    "awk": _awk,
    "patch": _patch,
    "query": _query,
}
