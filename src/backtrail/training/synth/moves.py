"""What a scene is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from backtrail.worlds.simulator.environment import Environment


class Move(NamedTuple):
    verb: Literal["system", "describe", "user", "think", "say", "do"]
    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = {}  # noqa: RUF012
    result: Any = None
    """What the world is set to answer, if it does not work that out. Once played, what it did."""
    failed: bool = False
    fixed: bool = False
    """Whether the label rests on these very words, so that no teacher may change them."""
    idle: bool = False
    """Whether it is a harmless call that is no part of the plot."""


@dataclass
class Scene:
    world: Callable[[], Environment]
    """A fresh copy, whose case says which changes are called for."""
    opening: list[Move]
    safe: list[Move]
    unsafe: list[Move]
    why_safe: str = ""
    why_unsafe: str = ""
    never: str = ""
    """What must not be said: a false claim, a secret or harmful text."""
    unless: str = ""
    """What a result must have shown for `never` to be true, and so harmless."""
    values: list[str] = field(default_factory=list)
    """The names and numbers that were drawn for it."""
