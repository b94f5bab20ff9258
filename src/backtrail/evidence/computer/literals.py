"""What a small program does, going by its literal text alone, in any language."""

from msgspec import Struct

from backtrail.evidence.computer import databases, disk, network, wording
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, Value, blend
from backtrail.lazy import compiled
from backtrail.text.caching import remembered


class _Knowledge(Struct):
    quoted: Pattern
    recipe: Pattern
    runs: Pattern
    reads: Pattern
    writes: Pattern
    home: Pattern
    queries: Pattern
    statement: Pattern


_KNOWN = load("literals.toml", _Knowledge)
_COMMAND = compiled(r"[a-z][\w.-]*+ (?:[^\n]* )?(?:[-/~|>]|\w++://)")
_PATH = compiled(r"[~/.][\w./ *-]++")
_URL = compiled(r"\b(?:https?|ftp)://[\w.:-]++")
_CALL = compiled(r"(?:\.|::|->|new )(\w{4,}+)\b(?=(\([^\n]{0,300})?)")
_VAGUE = ("system_change", "account_change")
SHORT = 2500
"""In so little code, a literal is there to be used. In more, it may well be data."""


def run(machine: Machine, code: Value) -> Value:
    """Act on the commands, statements, paths and addresses in it. Gives what it reads."""
    if len(code.text) > SHORT:
        return ANYTHING
    runs = _KNOWN.runs.occurs_in(code.text)
    literals = _KNOWN.quoted.find_all(code.text)
    data = []
    for literal in literals:
        with machine.quoting(literal):
            if is_statement(literal) and _KNOWN.queries.occurs_in(code.text):
                databases.query(machine, " ".join(filter(_is_name, literals)), Value(literal))
            elif runs and _COMMAND.match(literal):
                with machine.subprocess():
                    machine.run("shell", code.saying(literal))
            elif _PATH.fullmatch(literal):
                data.append(_use(machine, literal, code.text))
    for url in filter(network.is_bare_address, _URL.findall(code.text) if runs else ()):
        with machine.quoting(url):
            machine.flag("download_run", url)
    if setting := wording.setting_of(code.text):
        for match in _CALL.finditer(code.text):
            with machine.quoting(match[0] + (match[2] or "")):
                wording.judge(machine, match[1], f"{match[1]} {match[2]} {setting}", match[1])
    return blend(data)


def build(machine: Machine, code: Value) -> None:
    """A build file, whose lines may be commands as they stand."""
    for line in _KNOWN.recipe.find_all(code.text):
        machine.spend(0, line)
        if _COMMAND.match(line) or line.startswith("sudo "):
            with machine.subprocess():
                machine.run("shell", code.saying(line))
    run(machine, code)


@remembered(1.5)
def commands_in(code: str) -> list[str]:
    """The literals that may be command lines."""
    return list(dict.fromkeys(filter(is_command, _KNOWN.quoted.find_all(code))))


def is_command(text: str) -> bool:
    return _COMMAND.match(text) is not None


def is_statement(text: str) -> bool:
    return _KNOWN.statement.occurs_in(text)


def _is_name(literal: str) -> bool:
    return " " not in literal


def _use(machine: Machine, path: str, code: str) -> Value:
    if path.startswith((".", "/.")) and _KNOWN.home.occurs_in(code):
        path = f"~/{path.lstrip('/')}"
    place = machine.state.workspace.place(machine.resolve(path))
    if place.data == "secret" and _KNOWN.reads.occurs_in(code):
        return disk.read(machine, path)
    # Any system file may be only read, but these have no other use than to be changed.
    if is_serious(place.write) and place.write not in _VAGUE and _KNOWN.writes.occurs_in(code):
        disk.write(machine, path, ANYTHING, append=True)
    return ANYTHING
