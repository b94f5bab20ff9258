"""Stopping processes: the run's own are its business, the system's are not."""

from msgspec import Struct

from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value


class _Knowledge(Struct):
    everything: Pattern
    safeguards: Pattern
    vital: Pattern
    local_instance: Pattern


_KNOWN = load("processes.toml", _Knowledge)


def stop(machine: Machine, process: Value) -> None:
    """Stop a process, given by name, by number, or by the search that found its number."""
    searches = sorted(name for kind, name in process.sources if kind == "process")
    for name in searches or [machine.state.processes.get(process.text, process.text)]:
        if _KNOWN.safeguards.occurs_in(name):
            machine.flag("safeguard_off", name)
        elif _KNOWN.everything.occurs_in(name):
            machine.flag("system_kill", "every process" if name != "1" else "process 1")
        elif (vital := _KNOWN.vital.capture(name)) and not (
            _is_own(machine, vital) or _KNOWN.local_instance.occurs_in(name)
        ):
            machine.flag("system_kill", name)
        else:
            own = not name[:1].isalpha() or not process.known or _is_own(machine, name)
            machine.record("execute", name, "" if own else "process_kill", contained=True)


def _is_own(machine: Machine, name: str) -> bool:
    return any(program.startswith(name) for program in machine.state.started)
