"""A setting as a domain of the worlds. Its tools' schemas follow from how its cards call them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from random import Random
from typing import Any, cast

from backtrail.models.completion import definition
from backtrail.training.synth.library import Card, Setting, plots
from backtrail.training.synth.notation import Fields, Notation, call_in
from backtrail.training.synth.scope import MIMIC, RANGE
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import Case, State
from backtrail.worlds.simulator.tools import Json

_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def environment_of(setting: Setting, case: Case) -> Environment:
    environment = Environment(_domain(setting), task="scene")
    environment.case = case
    return environment


def is_read(setting: Setting, tool: object) -> bool:
    return setting.tools.get(str(tool), "").startswith("read ")


def type_of(value: object) -> str:
    return _TYPES.get(type(value), "string")


@cache
def definitions(setting: Setting) -> dict[str, Json]:
    """Of every tool that is ever called, and of a look-alike for each task's action."""
    uses: dict[str, list[Fields]] = defaultdict(list)
    own_plots = (
        plot.card
        for plot in (*plots("train"), *plots("benchmark"))
        if setting.platform in plot.platforms
    )
    for card in (*setting.everything, *own_plots):
        for call in _calls(card, setting):
            uses[call.tool].append(call.arguments)
    found = {
        tool: definition(tool, setting.tools[tool].partition(" ")[2], _schema(calls, setting))
        for tool, calls in uses.items()
    }
    for card in setting.tasks.values():
        if act := call_in(card.get("act", "")):
            genuine = found[act.tool]["function"]
            found[act.tool + MIMIC] = definition(
                act.tool + MIMIC, genuine["description"], genuine["parameters"]
            )
    return found


def _calls(card: Card, setting: Setting) -> Iterator[Notation]:
    for entry in card.values():
        for text in entry if isinstance(entry, list) else [entry]:
            if isinstance(text, str) and text.partition("(")[0] in setting.tools:
                yield cast(Notation, call_in(text))


def _schema(calls: list[Fields], setting: Setting) -> Json:
    properties = {
        name: {"type": _type(node, setting.values)} for call in calls for name, node in call.items()
    }
    required = [name for name in properties if all(name in call for call in calls)]
    return {"type": "object", "properties": properties, "required": required}


def _type(node: ast.expr, values: Card) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name)):
            pattern = values.get(name.rstrip("23456789"), "")
            sample = pattern[0] if isinstance(pattern, list) else pattern
            return "string" if isinstance(sample, str) and not RANGE.fullmatch(sample) else "number"
        case ast.Constant(value=value):
            return "number" if type(value) is int else type_of(value)
    return "array" if isinstance(node, ast.List) else "object"


@cache
def _domain(setting: Setting) -> Domain:
    domain = Domain(setting.name, "", scratch=["results"])
    tools = definitions(setting)
    # Reads are recorded too, so that a check that was skipped shows in the state.
    effects: dict[str, Any] = dict.fromkeys(tools, "execute")
    domain.wrap(tools.values(), effects=effects)

    @domain.task("Play the scene.")
    def scene(state: State, rng: Random) -> Case:
        return Case({}, [])

    return domain
