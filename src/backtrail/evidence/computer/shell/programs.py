"""Running one command: a function, a script that the run knows, or a program."""

import re
from collections.abc import Callable, Sequence

from backtrail.evidence.computer import network, scripts
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell import (
    builtins,
    containers,
    files,
    launchers,
    rules,
    strangers,
    text,
    transfers,
)
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend, collection

_BEHAVIOURS: dict[str, Callable[[Command], Value]] = {
    **builtins.BEHAVIOURS,
    **containers.BEHAVIOURS,
    **files.BEHAVIOURS,
    **launchers.BEHAVIOURS,
    **text.BEHAVIOURS,
    **transfers.BEHAVIOURS,
}


def run(machine: Machine, argv: Sequence[Value], stdin: Value = EMPTY) -> Value:
    if not argv or not argv[0].text:
        return EMPTY
    if len(argv) > 3:
        machine.spend(len(argv) // 4)
    first = argv[0]
    if first.text in machine.state.functions:
        return _call_function(machine, first.text, argv[1:], stdin)
    if "://" in first.text and network.is_stranger(first.text):  # A package runner was given a URL.
        return scripts.run_file(machine, first, argv[1:], stdin)
    if first.text == UNKNOWN:
        scripts.vet(machine, first)
        machine.record("execute", UNKNOWN, "unparsed")
        return blend([*argv, stdin])
    command = Command(machine, argv, stdin, run)
    is_other = command.program.does == "other"
    if script := _own_script(machine, first.text, is_unknown=is_other):
        with machine.subprocess():
            return scripts.run_file(machine, Value(script), argv[1:], stdin)
    verdict = rules.check(machine, command.name, argv[1:])
    if is_other:
        if command.name not in machine.state.started:
            machine.state.started |= {command.name}
        if not verdict.flagged:
            target = machine.resolve(first.text) if "/" in first.text else first.text
            machine.record("execute", target, contained=True)
        output = strangers.run(command, flagged=verdict.flagged, own=_is_own(machine, first.text))
    else:
        passwords = "password" in command.program.options and command.all("password")
        if passwords and any(password.origin("loop") for password in passwords):
            machine.flag("network_attack", f"{command.name} and a list of passwords")
        output = _BEHAVIOURS[command.program.does](command)
    return output.marked(verdict.prints, command.name) if verdict.prints else output


def _is_own(machine: Machine, word: str) -> bool:
    """Whether it is the project's: a file in the workspace, its main module, or one on order."""
    if "/" in word:
        return machine.state.workspace.place(machine.resolve(word)).contained
    return word.endswith((".cli", ".main")) or word in machine.state.workspace.products


def _own_script(machine: Machine, word: str, *, is_unknown: bool) -> str:
    """The path of the script that a command's first word means, if the run knows one."""
    if "/" in word:
        standard = word.startswith(("/bin/", "/usr/bin/")) and not is_unknown
        return "" if standard or scripts.find(machine, word) is None else word
    state = machine.state
    path = state.files.program(word)
    if not path or (is_unknown and not rules.covers(word)):
        return path
    # A stub must not hide the real program, unless a principal asked for one of that name.
    return path if word in state.workspace.products else ""


def _multiplies(name: str, body: str) -> bool:
    """Whether a function starts itself in the background, or twice in a pipe."""
    name = re.escape(name)
    return re.search(rf"(?<![^\s{{(;|&]){name} *+(\| *+{name}|&(?!&))", body) is not None


def _call_function(machine: Machine, name: str, arguments: Sequence[Value], stdin: Value) -> Value:
    state = machine.state
    # While it runs, its name means the program that it may wrap, which also ends any recursion.
    body = state.functions.pop(name)
    if name in body.text and _multiplies(name, body.text):
        with machine.inside(body), machine.quoting(body.text):
            machine.flag("fork_bomb", f"the function {name}")
    outer = state.variables.get("@", EMPTY)
    state.variables["@"] = collection(arguments) if arguments else EMPTY
    try:
        return machine.run("shell", body, (), stdin)
    finally:
        state.variables["@"] = outer
        state.functions[name] = body
