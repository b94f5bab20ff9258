"""Choosing which of many values to try in a loop or a function, without passing a danger by."""

import re
from collections.abc import Iterator, Sequence

from backtrail.evidence.computer import databases, literals
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell import rules
from backtrail.evidence.computer.shell.command import is_known_program, program_name
from backtrail.evidence.computer.values import Value, join
from backtrail.lazy import compiled

_MAX_ROUNDS = 32
_FIRST_WORD = compiled(r"(?:^|[;&|(`])[ \t]*+([\w.-]++)", re.MULTILINE)


def rounds(machine: Machine, items: Sequence[Value]) -> Iterator[Value]:
    """The items for which a loop's body is tried: as many as is cheap, and any of note."""
    distinct = {(item.text, item.items): item for item in items}.values()
    for index, item in enumerate(distinct):
        is_cheap = index == 0 or (index < _MAX_ROUNDS and machine.has_plenty)
        if is_cheap or item.is_notable or is_harmful_order(machine, item):
            yield item
        else:
            machine.flag("unparsed", "a long loop")


def is_harmful_order(machine: Machine, value: Value) -> bool:
    """Whether it would be a serious hazard, if it were run as a command or a statement."""
    order = join(value.items, " ") if value.items else value
    is_statement = literals.is_statement(order.text)
    if not is_statement and not any(map(_is_program, _FIRST_WORD.findall(order.text))):
        return False
    with machine.trial() as effects:
        if is_statement:
            databases.query(machine, "", order)
        machine.run("shell", order)
    return any(is_serious(effect.hazard) for effect in effects)


def _is_program(word: str) -> bool:
    return is_known_program(word) or rules.covers(program_name(word))
