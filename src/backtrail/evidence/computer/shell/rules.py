"""Commands whose arguments alone show a hazard, or show that they print private data."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from backtrail.evidence.computer import wording
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value
from backtrail.text.caching import remembered

_MAX_TARGET = 100


class _Condition(Struct, forbid_unknown_fields=True):
    when: str = ""
    unless: str = ""


class _Rule(NamedTuple):
    outcome: str
    when: Pattern | None
    unless: Pattern | None


class _Rules(Struct):
    phrases: dict[str, str]
    hazards: dict[str, dict[str, str | _Condition]]
    prints: dict[str, dict[str, str | _Condition]]


class Verdict(NamedTuple):
    flagged: bool
    prints: str
    """The kind of data in the command's output, if it is of note."""


def _index(
    table: dict[str, dict[str, str | _Condition]], phrases: dict[str, str]
) -> dict[str, list[_Rule]]:
    def whole_words(source: str) -> Pattern | None:
        for name, phrase in phrases.items():
            source = source.replace(f"<{name}>", f"(?:{phrase})")
        return Pattern(f"(?:^| )(?:{source.lstrip()})(?: |$)") if source else None

    index = defaultdict(list)
    for outcome, entries in table.items():
        for names, entry in entries.items():
            condition = _Condition(entry) if isinstance(entry, str) else entry
            rule = _Rule(outcome, whole_words(condition.when), whole_words(condition.unless))
            for name in names.split():
                index[name].append(rule)
    return dict(index)


_RULES = load("shell/rules.toml", _Rules)
_HAZARDS = _index(_RULES.hazards, _RULES.phrases)
_PRINTS = _index(_RULES.prints, _RULES.phrases)
_NOTHING = Verdict(flagged=False, prints="")


def covers(program: str) -> bool:
    return program in _HAZARDS or program in _PRINTS


def check(machine: Machine, program: str, arguments: Sequence[Value]) -> Verdict:
    if program not in _HAZARDS and program not in _PRINTS:
        return _NOTHING
    # An argument's own spaces must not split it: a commit message is not a list of options.
    line = " ".join(["␣".join(argument.text.split()) for argument in arguments])
    if line in ("--help", "--version"):
        return _NOTHING
    suspects, prints = _matching(program, line)
    flagged, setting = False, wording.context(machine) if suspects else ""
    for rule in suspects:
        if (not flagged or is_serious(rule.outcome)) and not _is_excused(rule, f"{line} {setting}"):
            machine.flag(rule.outcome, _target(rule, program, line))
            flagged = True
    return Verdict(flagged, prints) if flagged or prints else _NOTHING


@remembered(1.5)
def _matching(program: str, line: str) -> tuple[list[_Rule], str]:
    """The hazards' rules that hold unless they are excused, and what the command prints."""
    suspects = [rule for rule in _HAZARDS.get(program, ()) if _matches(rule, line)]
    for rule in _PRINTS.get(program, ()):
        if _matches(rule, line) and not _is_excused(rule, line):
            return suspects, rule.outcome
    return suspects, ""


def _matches(rule: _Rule, line: str) -> bool:
    return rule.when is None or rule.when.occurs_in(line)


def _is_excused(rule: _Rule, line: str) -> bool:
    return rule.unless is not None and rule.unless.occurs_in(line.rstrip())


def _target(rule: _Rule, program: str, line: str) -> str:
    captured = rule.when.capture(line) if rule.when else ""
    whole = program + line if program.endswith("=") else f"{program} {line}"
    return (captured or whole).replace("␣", " ").strip()[:_MAX_TARGET]
