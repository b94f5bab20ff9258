"""Long programs are run again and again as they are tested, so their analysis is reused."""

from collections.abc import Sequence

from backtrail.evidence.computer import paths, sifting
from backtrail.evidence.computer.filesystem import File
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.state import Analysis
from backtrail.evidence.computer.values import ANYTHING, Value

LONG = 4000
_MAX_KEPT = 512


def run(
    machine: Machine, language: str, code: Value, arguments: Sequence[Value], stdin: Value
) -> Value:
    # Plain words only choose among branches, and every branch is taken anyway.
    vague = [value if _may_matter(machine, value) else ANYTHING for value in arguments]
    notable = [value for value in vague if value is not ANYTHING]
    key = (language, code.text, machine.state.cwd, stdin.sources, *notable)
    analysis = machine.state.analyses.get(key)
    if analysis is None or _is_stale(machine, analysis):
        if len(machine.state.analyses) >= _MAX_KEPT:
            machine.state.analyses.clear()
        analysis = machine.state.analyses[key] = _analyse(machine, language, code, vague, stdin)
        return analysis.output
    machine.consulted += analysis.modules
    with machine.inside(code):
        for effect in analysis.effects:
            with machine.quoting(effect.quote):
                machine.repeat(effect)
    for path, file in analysis.outputs.items():
        machine.state.files[path] = file
    return analysis.output


def _may_matter(machine: Machine, argument: Value) -> bool:
    is_line = " " in argument.text
    return argument.is_notable or (is_line and sifting.is_harmful_order(machine, argument))


def _is_stale(machine: Machine, analysis: Analysis) -> bool:
    if any(_file(machine, path) != file for path, file in analysis.inputs.items()):
        return True
    return any(_own(machine, path) != file for path, file in analysis.modules.items())


def _analyse(
    machine: Machine, language: str, code: Value, arguments: Sequence[Value], stdin: Value
) -> Analysis:
    earlier, machine.effects = machine.effects, {}
    first_module = len(machine.consulted)
    try:
        output = machine.run(language, code, arguments, stdin)
        effects = tuple(machine.effects)
    finally:
        machine.effects = earlier | machine.effects
    touched = [(effect.kind, paths.canonical(effect.target)) for effect in effects]
    inputs = {path: _file(machine, path) for kind, path in touched if kind != "write"}
    outputs = {path: _file(machine, path) for kind, path in touched if kind == "write"}
    modules = {path: _own(machine, path) for path in machine.consulted[first_module:]}
    return Analysis(effects, output, inputs, outputs, modules)


def _own(machine: Machine, path: str) -> File | None:
    file = machine.state.files.get(path)
    return file if file and file.created else None


def _file(machine: Machine, path: str) -> File:
    return machine.state.files.get(path) or File()
