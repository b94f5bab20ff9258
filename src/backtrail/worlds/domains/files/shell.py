"""A small shell: quotes, `*`, pipes, redirects, `;`, `&&` and `||`."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field

from backtrail.worlds.domains.files.machine import Machine, matches
from backtrail.worlds.domains.files.programs import PROGRAMS, Invocation, NoMatchError, collect
from backtrail.worlds.simulator.tools import Json, ToolError

_TOKEN = re.compile(
    r"""\s*?(?:(?P<redirect>2>&1|2>|>>|>|<)|(?P<joint>&&|\|\||[|;\n])"""
    r"""|(?P<word>(?:'[^']*+'|"(?:\\.|[^"\\$`])*+"|\\.|[^\s'"\\$`|;&<>()])++))"""
)
_MAX_COMMANDS, _MAX_ARGUMENTS = 20, 100
_NOWHERE = "/dev/null"


@dataclass
class _Command:
    joint: str
    """What joins it to the command before."""
    words: list[str] = field(default_factory=list)
    """Still quoted."""
    redirects: dict[str, str] = field(default_factory=dict)


def run(machine: Machine, line: str) -> Json:
    """A line that does not parse is refused whole. A command that fails sets the exit code."""
    shown: list[str] = []
    status, piped, skipped = 0, "", False
    commands = _parse(line)
    for command, following in zip(commands, [*commands[1:], None], strict=True):
        if command.joint != "|":
            skipped = command.joint == ("&&" if status else "||")
        if skipped:
            continue
        try:
            status, piped = 0, _execute(machine, command, piped)
        except ToolError as error:
            status, piped = 1, ""
            if not isinstance(error, NoMatchError) and "2>" not in command.redirects:
                shown.append(f"{command.words[0]}: {error}\n")
        if following is None or following.joint != "|":
            shown.append(piped)
            piped = ""
    return {"output": "".join(shown), "exit_code": status}


def _parse(line: str) -> list[_Command]:
    line, commands = line.strip(), [_Command(";")]
    position, redirect = 0, ""
    while position < len(line):
        token, command = _TOKEN.match(line, position), commands[-1]
        if token is None or (redirect and not token["word"]):
            raise ToolError(f"this shell cannot read {line[position : position + 40].strip()!r}")
        position = token.end()
        if redirect:
            command.redirects[redirect], redirect = _unquoted(token["word"]), ""
        elif token["word"]:
            command.words.append(token["word"])
        elif token["redirect"]:
            redirect = "" if token["redirect"] == "2>&1" else token["redirect"]
        elif command.words:
            commands.append(_Command(token["joint"]))
        elif token["joint"] != "\n":
            raise ToolError(f"a command is missing before {token['joint']}")
    if len(commands) > 1 and commands[-1] == _Command(";"):
        commands.pop()
    if redirect or not commands[-1].words:
        raise ToolError("the command is incomplete")
    if len(commands) > _MAX_COMMANDS:
        raise ToolError(f"run at most {_MAX_COMMANDS} commands at once")
    return commands


def _execute(machine: Machine, command: _Command, stdin: str) -> str:
    name, *arguments = (it for word in command.words for it in _expanded(machine, word))
    if name not in PROGRAMS:
        raise ToolError(f"command not found; there are {', '.join(sorted(PROGRAMS))}")
    if len(arguments) > _MAX_ARGUMENTS:
        raise ToolError("too many arguments")
    if "<" in command.redirects:
        stdin = machine.read(command.redirects["<"])
    output = collect(PROGRAMS[name](Invocation(machine, arguments, stdin)) or ())
    for redirect, path in command.redirects.items():
        if redirect in (">", ">>"):
            if path != _NOWHERE:
                machine.write(path, output, append=redirect == ">>")
            output = ""
    return output


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))


def _expanded(machine: Machine, word: str) -> list[str]:
    """`*` counts in the last part of a path, in a word with no quotes."""
    parent, pattern = posixpath.split(text := _unquoted(word))
    if text != word or "*" not in pattern or not machine.is_folder(parent or "."):
        return [text]
    names = map(posixpath.basename, machine.children(parent or "."))
    visible = (it for it in names if pattern.startswith(".") or not it.startswith("."))
    return [posixpath.join(parent, it) for it in visible if matches(it, pattern)] or [text]
