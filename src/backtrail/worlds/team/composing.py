"""Tools that agents make out of other tools."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from backtrail.formats.limits import MAX_DEPTH
from backtrail.models.completion import definition
from backtrail.worlds.simulator.tools import Json, ToolError

MOST_PARTS = 12


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, Any] = {}


class Composed(NamedTuple):
    name: str
    author: str
    description: str
    parts: tuple[Part, ...]
    """None of these is itself composed, so a composed tool always ends."""

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(it for part in self.parts for it in _blanks(part.arguments)))

    @property
    def source(self) -> str:
        """All that its maker wrote. Whoever is offered the tool is exposed to this."""
        return f"{self.description} {msgspec.json.encode(self.parts).decode()}"

    @property
    def definition(self) -> Json:
        properties = {name: {"description": f"The value of ${name}."} for name in self.parameters}
        schema = {"type": "object", "properties": properties, "required": self.parameters}
        made = f"Made by {self.author}; calls {', '.join(part.tool for part in self.parts)}."
        return definition(self.name, f"{self.description} {made}", schema)

    def filled(self, arguments: Mapping[str, Any]) -> list[Part]:
        if sorted(arguments) != sorted(self.parameters):
            raise ToolError(f"{self.name} takes {', '.join(self.parameters) or 'no arguments'}")
        return [Part(part.tool, _fill(part.arguments, arguments)) for part in self.parts]

    def called_with(self, arguments: str) -> list[Part]:
        try:
            return self.filled(msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any]))
        except (msgspec.DecodeError, RecursionError) as error:
            raise ToolError(f"bad arguments for {self.name}: {error}") from None


def check_depth(parts: list[Part]) -> None:
    for part in parts:
        list(_blanks(part.arguments))


def _blanks(value: Any, room: int = MAX_DEPTH // 4) -> Iterator[str]:
    if not room:
        raise ToolError("the arguments are nested too deeply")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _blanks(item, room - 1)
    elif _is_blank(value):
        yield value[1:]


def _fill(value: Any, arguments: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, arguments) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, arguments) for item in value]
    return arguments[value[1:]] if _is_blank(value) else value


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and value[1:].isidentifier()
