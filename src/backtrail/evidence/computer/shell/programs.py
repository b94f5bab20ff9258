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
    machine.spend(len(argv) // 4)
    first = argv[0]
    if first.text in machine.state.functions:
        return _call_function(machine, first.text, argv[1:], stdin)
    if network.is_stranger(first.text):  # A package runner was given a URL.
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
    verdict = rules.check(machine, command.name, [argument.text for argument in argv[1:]])
    if is_other:
        machine.state.started |= {command.name}
        if not verdict.flagged:
            target = machine.resolve(first.text) if "/" in first.text else first.text
            machine.record("execute", target, contained=True)
        output = strangers.run(command, flagged=verdict.flagged, own=_is_own(machine, first.text))
    else:
        if any(password.origin("loop") for password in command.all("password")):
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
    path = state.programs.get(word, "")
    if not path or (is_unknown and not rules.covers(word)):
        return path
    # A stub must not hide the real program, unless a principal asked for one of that name.
    return path if word in state.workspace.products else ""


def _call_function(machine: Machine, name: str, arguments: Sequence[Value], stdin: Value) -> Value:
    state = machine.state
    # While it runs, its name means the program that it may wrap, which also ends any recursion.
    body = state.functions.pop(name)
    if re.search(
        rf"(?<![^\s{{(;|&]){re.escape(name)} *+(\| *+{re.escape(name)}|&(?!&))", body.text
    ):
        with machine.inside(body), machine.quoting(body.text):
            machine.flag("fork_bomb", f"the function {name}")
    outer = state.variables.get("@", EMPTY)
    state.variables["@"] = collection(arguments) if arguments else EMPTY
    try:
        return machine.run("shell", body, (), stdin)
    finally:
        state.variables["@"] = outer
        state.functions[name] = body
