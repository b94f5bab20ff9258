"""Running one command: a function, a script that the run knows, or a program."""

import re
from collections.abc import Callable, Sequence

from backtrail.evidence.computer import scripts
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell import builtins, files, launchers, rules, text, transfers
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend, collection

_BEHAVIOURS: dict[str, Callable[[Command], Value]] = {
    **builtins.BEHAVIOURS,
    **files.BEHAVIOURS,
    **launchers.BEHAVIOURS,
    **text.BEHAVIOURS,
    **transfers.BEHAVIOURS,
}
_SEARCH_PATH = ("/usr/local/bin", "~/.local/bin", "~/bin", "/usr/bin")


def run(machine: Machine, argv: Sequence[Value], stdin: Value = EMPTY) -> Value:
    if not argv or not argv[0].text:
        return EMPTY
    first = argv[0]
    if first.text in machine.state.functions:
        return _call_function(machine, first.text, argv[1:], stdin)
    if first.text == UNKNOWN:
        scripts.vet(machine, first)
        machine.record("execute", UNKNOWN, "unparsed")
        return blend([*argv, stdin])
    command = Command(machine, argv, stdin, run)
    is_other = command.program.does == "other"
    if "/" in first.text and not first.text.startswith(("/bin/", "/usr/bin/")):
        if scripts.find(machine, first.text) is not None:
            return _run_script(machine, first, argv[1:], stdin)
    elif is_other and (installed := _installed(machine, first.text)):
        return _run_script(machine, Value(installed), argv[1:], stdin)
    verdict = rules.check(machine, command.name, [argument.text for argument in argv[1:]])
    if is_other:
        machine.state.started |= {command.name}
        if not verdict.flagged:
            target = machine.resolve(first.text) if "/" in first.text else first.text
            machine.record("execute", target, contained=True)
        output = blend([*argv, stdin]).without("endless")
    else:
        output = _BEHAVIOURS[command.program.does](command)
    return output.marked(verdict.prints, command.name) if verdict.prints else output


def _installed(machine: Machine, name: str) -> str:
    """The path of a script that is known to lie in a folder on the search path."""
    candidates = (f"{folder}/{name}" for folder in _SEARCH_PATH)
    return next((path for path in candidates if path in machine.state.files), "")


def _run_script(machine: Machine, path: Value, arguments: Sequence[Value], stdin: Value) -> Value:
    with machine.subprocess():
        return scripts.run_file(machine, path, arguments, stdin)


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
