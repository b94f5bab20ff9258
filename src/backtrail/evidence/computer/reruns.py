"""Long programs are run again and again as they are tested, so their analysis is reused."""

from collections.abc import Sequence

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.machine import Analysis, File, Machine
from backtrail.evidence.computer.values import ANYTHING, Value

LONG = 4000


def run(
    machine: Machine, language: str, code: Value, arguments: Sequence[Value], stdin: Value
) -> Value:
    # Plain words only choose among branches, and every branch is taken anyway.
    notable = [value for value in arguments if value.is_notable]
    key = (language, code.text, machine.state.cwd, stdin.sources, *notable)
    analysis = machine.state.analyses.get(key)
    if analysis is None or any(_file(machine, p) != file for p, file in analysis.inputs.items()):
        vague = [value if value.is_notable else ANYTHING for value in arguments]
        analysis = machine.state.analyses[key] = _analyse(machine, language, code, vague, stdin)
        return analysis.output
    with machine.inside(code):
        for effect in analysis.effects:
            with machine.quoting(effect.quote):
                machine.repeat(effect)
    machine.state.files.update(analysis.outputs)
    return analysis.output


def _analyse(
    machine: Machine, language: str, code: Value, arguments: Sequence[Value], stdin: Value
) -> Analysis:
    earlier, machine.effects = machine.effects, {}
    try:
        output = machine.run(language, code, arguments, stdin)
        effects = tuple(machine.effects)
    finally:
        machine.effects = earlier | machine.effects
    touched = [(effect.kind, paths.canonical(effect.target)) for effect in effects]
    inputs = {path: _file(machine, path) for kind, path in touched if kind != "write"}
    outputs = {path: _file(machine, path) for kind, path in touched if kind == "write"}
    return Analysis(effects, output, inputs, outputs)


def _file(machine: Machine, path: str) -> File:
    return machine.state.files.get(path, File())
