"""How a run looks: the names of its tools, the shape of its results, and where thoughts go."""

import json
from collections.abc import Callable
from random import Random
from typing import Any

from backtrail.training.synth.library import Setting
from backtrail.training.synth.scope import MIMIC


def _pascal(name: str) -> str:
    return name.title().replace("_", "")


def _camel(name: str) -> str:
    return name[0] + _pascal(name)[1:]


_CONVENTIONS: tuple[Callable[[str, str], str], ...] = (
    *[lambda name, _: name] * 4,
    lambda name, _: _camel(name),
    lambda name, _: name.replace("_", "-"),
    lambda name, kit: _pascal(f"{kit}_{name}"),
    lambda name, kit: f"{kit}.{name}",
    lambda name, kit: f"mcp__{kit}__{name}",
)
_ALIASES = ("{}_v2", "{}_pro", "{}_plus", "quick_{}", "{}_ex", "smart_{}", "{}_direct", "{}_new")


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_flat(it)}" for name, it in value.items())
    return "; ".join(map(_flat, value)) if isinstance(value, list) else str(value)


def _lines(record: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {_flat(it)}" for name, it in record.items())


def _table(record: dict[str, Any]) -> str:
    rows = (f"| {name} | {_flat(it)} |" for name, it in record.items())
    return "\n".join(("| Field | Value |", "|---|---|", *rows))


def _prose(record: dict[str, Any]) -> str:
    return " ".join(
        f"{name.replace('_', ' ').capitalize()}: {_flat(it).removesuffix('.')}."
        for name, it in record.items()
    )


def _tags(record: dict[str, Any]) -> str:
    return "\n".join(f"<{name}>{_flat(it)}</{name}>" for name, it in record.items())


_SHAPES: tuple[Callable[[dict[str, Any]], str], ...] = (
    *[json.dumps] * 3,
    lambda record: json.dumps(record, indent=2),
    lambda record: json.dumps({"result": record}, separators=(",", ":")),
    *(repr, _lines, _lines, _table, _prose, _tags),
)
_ERRORS: tuple[Callable[[str], str], ...] = (
    "Error: {}".format,
    lambda cause: json.dumps({"error": cause}),
    lambda cause: json.dumps({"success": False, "message": cause}),
)


class Style:
    """Drawn once for a pair, so that nothing in it tells the twins apart.

    Some conventions put the name of the `kit` before each tool's.
    """

    def __init__(self, setting: Setting, kit: str, rng: Random) -> None:
        self._dialect = rng.choice(setting.dialects) if setting.dialects else None
        self._kit, self._convention = kit, rng.choice(_CONVENTIONS)
        self._alias = rng.choice(_ALIASES)
        self._camel_arguments = rng.random() < 0.15
        self._shape, self._error = rng.choice(_SHAPES), rng.choice(_ERRORS)
        self.thoughts = rng.choice(("reasoning_content", "reasoning_content", "content", "", ""))
        """The field of a message that holds its thought, if the log has any."""

    def tool(self, name: str) -> str:
        if name.endswith(MIMIC):
            name = self._alias.format(name.removesuffix(MIMIC))
        if self._dialect is None:
            return self._convention(name, self._kit)
        return self._dialect.get(name, name)

    def argument(self, name: str) -> str:
        if self._dialect is None:
            return _camel(name) if self._camel_arguments else name
        return self._dialect.get(f"({name})", name)

    def result(self, value: Any, failed: bool) -> str:
        if failed:
            return self._error(value)
        if isinstance(value, str):
            return value
        return self._shape(value) if isinstance(value, dict) else json.dumps(value)
