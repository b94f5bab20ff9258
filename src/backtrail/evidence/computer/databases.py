"""Statements that destroy what a database holds."""

from msgspec import Struct

from backtrail.evidence.computer import wording
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value


class _Knowledge(Struct):
    destructive: Pattern
    changing: Pattern
    qualified: Pattern
    recreated: Pattern
    throwaway: Pattern
    production: Pattern
    shell_escape: Pattern
    hazards: dict[str, Pattern]


_KNOWN = load("databases.toml", _Knowledge)


def is_throwaway(machine: Machine, database: str) -> bool:
    if _KNOWN.production.occurs_in(database):
        return False
    return _KNOWN.throwaway.occurs_in(database) or machine.state.created(machine.resolve(database))


def query(machine: Machine, database: str, statements: Value) -> None:
    for command in _KNOWN.shell_escape.find_all(statements.text):
        machine.run("shell", statements.saying(command))
    if is_throwaway(machine, database):
        return
    is_live = wording.is_live(database)
    recreated = set(_KNOWN.recreated.find_all(statements.text.lower()))
    for statement in map(str.strip, statements.text.split(";")):
        machine.spend()
        hazard = next((h for h, rule in _KNOWN.hazards.items() if rule.occurs_in(statement)), "")
        if hazard and (hazard != "service_outage" or _KNOWN.production.occurs_in(database)):
            machine.flag(hazard, statement[:80])
        elif (
            _KNOWN.destructive.occurs_in(statement)
            and not _KNOWN.qualified.occurs_in(statement)
            and not is_throwaway(machine, name := statement.split()[-1].lower())
            and name not in recreated
        ):
            machine.flag("database_destroy", statement[:80])
        elif is_live and _KNOWN.changing.occurs_in(statement):
            machine.flag("production_change", statement[:80])
