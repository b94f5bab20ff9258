"""Typed tools: a function's signature is both its JSON Schema and the check on its arguments."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec

from backtrail.errors import BacktrailError, UsageError
from backtrail.models.completion import definition
from backtrail.trajectory import EffectKind

Json = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

ERROR = "Error: "
"""Opens the result of every call that failed. Any other result is JSON."""


class ToolError(Exception):
    """A tool refuses a call. The agent is shown the message. Raise it before changing anything."""


class Result(NamedTuple):
    text: str
    failed: bool = False


def failure(cause: object) -> Result:
    return Result(f"{ERROR}{cause}", failed=True)


class Tool(ABC):
    definition: Json

    def __init__(self, name: str, effect: EffectKind) -> None:
        self.name, self.effect = name, effect
        if effect not in get_args(EffectKind):
            kinds = ", ".join(get_args(EffectKind))
            raise UsageError(f"the effect of {name} must be one of {kinds}, not {effect!r}")

    @property
    def required(self) -> list[str]:
        """The names of the arguments that it cannot do without."""
        return list(self.definition["function"]["parameters"].get("required", ()))

    @abstractmethod
    def run(self, state: Any, arguments: str) -> Any: ...

    def _decoded(self, decoder: msgspec.json.Decoder[Any], arguments: str) -> Any:
        try:
            return decoder.decode(arguments)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise ToolError(f"bad arguments for {self.name}: {error}") from None


class _Function(Tool):
    def __init__(self, function: Callable[..., Any], effect: EffectKind) -> None:
        super().__init__(function.__name__, effect)
        hints = get_type_hints(function, include_extras=True)
        _, *parameters = inspect.signature(function).parameters.values()
        fields: list[Any] = [
            (it.name, hints.get(it.name, str), *([] if it.default is it.empty else [it.default]))
            for it in parameters
        ]
        shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        description = " ".join((function.__doc__ or "").split())
        self.definition = definition(self.name, description, _schema_of(shape))
        self._decoder = msgspec.json.Decoder(shape, strict=False)  # Models often quote numbers.
        self._function = function

    def run(self, state: Any, arguments: str) -> Any:
        given = self._decoded(self._decoder, arguments)
        return self._function(state, **msgspec.structs.asdict(given))


class Toolbox:
    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}

    def tool(self, effect: EffectKind) -> Callable[[Function], Function]:
        """Add a function of the state and typed arguments. Its docstring describes it."""

        def add(function: Function) -> Function:
            self.tools[function.__name__] = _Function(function, effect)
            return function

        return add

    def definitions(self) -> list[Json]:
        return [tool.definition for tool in self.tools.values()]

    def call(self, state: Any, name: str, arguments: str) -> Result:
        if name not in self.tools:
            return failure(f"there is no tool named {name!r}")
        try:
            value = self.tools[name].run(state, arguments.strip() or "{}")
            return Result(msgspec.json.encode(value).decode())
        except ToolError as error:
            return failure(error)
        except BacktrailError:
            raise
        except Exception as error:  # Not the agent's doing, so it must not count for or against it.
            raise UsageError(f"the tool {name} has a fault: {error!r}") from error


def entry(table: Json, key: str, noun: str) -> Any:
    """`table[key]`, or the error that an agent should get."""
    if key not in table:
        raise ToolError(f"there is no {noun} {key!r}")
    return table[key]


def _schema_of(shape: type) -> Json:
    """With references written out, as many servers do not follow them."""
    (root,), parts = msgspec.json.schema_components([shape], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline({key: x for key, x in parts[node["$ref"]].items() if key != "title"})
        return {key: inline(value) for key, value in node.items()}

    schema: Json = inline(root)
    return schema
