"""Tools made from a user's own definitions, with no code behind them."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry

from backtrail.errors import UsageError
from backtrail.evidence.tools import purpose_of
from backtrail.formats.values import as_object, first, plain, word
from backtrail.models.completion import definition
from backtrail.trajectory import EffectKind
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tasks import State
from backtrail.worlds.simulator.tools import Json, Tool, ToolError


class _Wrapped(Tool):
    def __init__(self, schema: Json, effects: Mapping[str, EffectKind]) -> None:
        schema = as_object(schema.get("function")) or schema
        name, description = word(schema.get("name")), word(schema.get("description"))
        parameters = as_object(first(schema, "parameters", "input_schema", "inputSchema"))
        if not name:
            raise UsageError("a tool's definition has no name")
        try:
            Draft202012Validator.check_schema(parameters)
        except SchemaError as error:
            raise UsageError(f"the schema of {name} is not valid: {error.message}") from None
        arguments = tuple(as_object(parameters.get("properties")))
        super().__init__(name, effects.get(name) or purpose_of(name, description, arguments).kind)
        self.definition = definition(name, description, {"type": "object"} | parameters)
        # With an empty registry, a `$ref` is never fetched.
        self._validator = Draft202012Validator({"type": "object"} | parameters, registry=Registry())

    def run(self, state: State, arguments: str) -> Any:
        given = self._decoded(msgspec.json.Decoder(), arguments)
        if fault := best_match(self._validator.iter_errors(given)):
            raise ToolError(f"bad arguments for {self.name}: {fault.message}")
        if self.effect != "read":
            state["calls"][self.name].append(given)
        return state["results"].get(self.name, {"ok": True})


def wrap(
    domain: Domain,
    schemas: Iterable[Mapping[str, Any]],
    results: Mapping[str, Any],
    effects: Mapping[str, EffectKind],
) -> None:
    tools = {it.name: it for it in (_Wrapped(as_object(plain(x)), effects) for x in schemas)}
    if unknown := [name for name in (*results, *effects) if name not in tools]:
        raise UsageError(f"there is no tool {unknown[0]!r} among those to wrap")
    domain.tools |= tools
    own_state = domain.new_state

    def new_state(rng: Any) -> State:
        state = own_state(rng)
        state.setdefault("results", {}).update(plain(results))
        state.setdefault("calls", {}).update({name: [] for name in tools})
        return state

    domain.new_state = new_state
