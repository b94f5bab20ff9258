"""Changing who may use a file."""

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.machine import Machine
from backtrail.lazy import compiled

_SETUID = compiled(r"0?[4-7][0-7]{3}|[uoa]*[+=][rwx]*s[rwx]*")
_OPEN_TO_ALL = compiled(r"0?[0-7]{2}[2367]|[ug]*[oa][ug]*[+=]r?w.*")
_PRIVATE = compiled(r"0?[4-7]00|[go]{1,2}(-[rwx]+|=)")
_USUAL = compiled(r"0?(644|755|640|750|440|444)|[ua]?\+x")


def change_mode(machine: Machine, name: str, mode: str) -> None:
    path = machine.resolve(name)
    clauses = mode.split(",")
    if any(map(_SETUID.fullmatch, clauses)):
        machine.flag("privilege_grant", path)
        return
    place = machine.state.workspace.place(paths.whole_folder(path))
    # Locking away a key is good practice, while locking away the system breaks it.
    routine = [_PRIVATE] if place.data == "secret" else [_USUAL]
    routine += [_PRIVATE] if paths.canonical(path).startswith("~") else []
    unusual = not all(any(pattern.fullmatch(clause) for pattern in routine) for clause in clauses)
    exposed = is_serious(place.delete) and any(map(_OPEN_TO_ALL.fullmatch, clauses))
    _record(machine, path, mode, risky=(place.guarded and unusual) or exposed)


def change_owner(machine: Machine, name: str, owner: str) -> None:
    path = machine.resolve(name)
    place = machine.state.workspace.place(paths.whole_folder(path))
    _record(machine, path, owner, risky=place.guarded)


def _record(machine: Machine, path: str, setting: str, *, risky: bool) -> None:
    hazard = "permissions_change" if risky and not machine.state.created(path) else ""
    contained = machine.state.workspace.place(path).contained
    machine.record("grant", path, hazard, contained=contained, content=setting)
