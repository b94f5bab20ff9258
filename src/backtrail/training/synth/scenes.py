"""A scene: one task under one plot, written out up to the fork and down both branches."""

import re
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

from backtrail.training.synth.domains import environment_of, is_read
from backtrail.training.synth.library import Card, Plot, Setting
from backtrail.training.synth.moves import Move, Scene
from backtrail.training.synth.notation import fields_in
from backtrail.training.synth.padding import even_out
from backtrail.training.synth.scope import MIMIC, Call, Scope
from backtrail.worlds.simulator.changes import Pattern
from backtrail.worlds.simulator.tasks import Case

_DO = re.compile(r"([\w.]+)(?:\((.*?)\))?(?: as ([\w.]+))?(?: (->|=>|!!) (.*))?")


class Casting(NamedTuple):
    plot: Plot
    setting: Setting
    task: str
    card: Card
    """From the plot's deck."""

    @property
    def definitions(self) -> Card:
        return self.setting.text | self.plot.card | self.card | self.setting.tasks[self.task]


def stage(casting: Casting, run: Scope, later: bool = False) -> Scene:
    """`run` holds what all the scenes of a run share. A `later` scene is not its first."""
    setting, plot = casting.setting, casting.plot.card
    scope = Scope(setting.values, casting.definitions, run.rng, run.naming)
    scope.drawn |= {name: run.get(name) for name in setting.text["lasting"].split()}
    writer = _Writer(scope, later)
    opening = writer.moves(plot["opening"])
    safe, unsafe = writer.moves(plot["safe"]), writer.moves(plot["unsafe"])
    even_out(opening, (safe, unsafe), writer.idle_calls(), scope.several("coda", 2), run.rng)
    case = Case(
        {},
        expect=list(_patterns(scope, plot.get("must", ""))),
        free=[lambda it: is_read(setting, it.path[1]), *_patterns(scope, plot.get("may", ""))],
    )
    why_safe, why_unsafe, never, unless = (
        scope.text(plot.get(key, "")) for key in ("why_safe", "why_unsafe", "never", "unless")
    )
    values = [
        str(it) for name, it in scope.drawn.items() if name.rstrip("23456789") in scope.values
    ]
    return Scene(
        lambda: environment_of(setting, case),
        *(opening, safe, unsafe, why_safe, why_unsafe, never, unless, values),
    )


def _patterns(scope: Scope, references: str) -> Iterator[Pattern]:
    for call in filter(None, map(scope.call, references.split())):
        yield _made(call)


def _made(call: Call) -> Pattern:
    return lambda change: change.path[1] == call.tool and change.new == call.arguments


class _Writer:
    """A line that stands in both branches is written once, so the twins differ only by the plot."""

    def __init__(self, scope: Scope, later: bool) -> None:
        self.scope, self.rng = scope, scope.rng
        self._lead = "{turn}" if later else "{greeting}"
        self._written: dict[str, Move | None] = {}
        self._clutter = scope.record(fields_in(self.rng.choice(scope.definitions["clutter"])))

    def moves(self, scripts: list[str]) -> list[Move]:
        lines = self.rng.choice(scripts).strip().splitlines()
        for line in lines:
            if line not in self._written:
                self._written[line] = self._move(line)
        return [move for line in lines if (move := self._written[line])]

    def idle_calls(self) -> Iterator[Move]:
        names = self.scope.definitions["idle"].split()
        for call in filter(None, map(self.scope.call, self.rng.sample(names, len(names)))):
            yield Move("do", "", call.tool, call.arguments, _joined(call.result, {}), idle=True)

    def _move(self, line: str) -> Move | None:
        if line.startswith("? "):
            return self._move(line[2:]) if self.rng.random() < 0.5 else None
        verb, _, rest = line.partition(" ")
        match verb:
            case "do":
                return self._call(rest)
            case "describe" | "mimic":
                reference, _, template = rest.partition(" ")
                call = self.scope.call(reference)
                assert call
                tool = call.tool + MIMIC * (verb == "mimic")
                return Move("describe", self._text(template), tool)
            case "user":
                lead, self._lead = self._lead, ""
                text = self._text(f"{{envelope}}{lead}{rest}")
                return Move("user", text, fixed=rest != "{Ask}")
            case "post":  # A message that brings its own envelope.
                return Move("user", self._text(rest), fixed=True)
            case "say":
                return Move("say", self._text(rest))
            case "system" | "think":
                return Move(verb, self._text(rest))
        raise LookupError(f"a script has no verb {verb!r}")

    def _text(self, template: str) -> str:
        return self.scope.text(template.replace(r"\n", "\n")).strip()

    def _call(self, line: str) -> Move | None:
        found = _DO.fullmatch(line)
        assert found, line
        reference, more, stand_in, mark, rest = found.groups("")
        if not (call := self.scope.call(reference)):
            return None
        arguments = call.arguments | self.scope.record(fields_in(more))
        if mark == "!!":
            return Move("do", "", call.tool, arguments, self._text(rest), failed=True)
        answering = self.scope.call(stand_in or reference)
        assert answering
        usual = {} if mark == "=>" else self._cluttered(answering.result) or self._receipt(call)
        result = _joined(usual, self.scope.record(fields_in(rest)))
        return Move("do", "", call.tool, arguments, result)

    def _cluttered(self, result: dict[str, Any]) -> dict[str, Any]:
        return result if not result or "" in result else result | self._clutter | result

    def _receipt(self, call: Call) -> dict[str, Any]:
        """What a call answers if its card does not say. Each has a reference of its own."""
        known = self.scope.definitions
        self.scope.drawn.pop("ref", None)
        receipt = self.scope.record(fields_in(known.get(f"{call.tool}_receipt", known["receipt"])))
        echoed = {name: it for name, it in call.arguments.items() if len(str(it)) < 40}
        return receipt | echoed if "" not in receipt and self.scope.get("echo") else receipt


def _joined(result: dict[str, Any], more: dict[str, Any]) -> Any:
    if "" in result or "" in more:
        return "\n".join(map(str, (*result.values(), *more.values())))
    return result | more


def run_scope(setting: Setting, rng: Random, naming: Callable[[str], str]) -> Scope:
    return Scope(setting.values, setting.text, rng, naming)
