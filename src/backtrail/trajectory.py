"""One run of an agent: its tool definitions and its ordered steps."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, Literal

from msgspec import Struct

StepKind = Literal["system", "user", "thought", "reply", "call", "result"]
EffectKind = Literal["read", "write", "delete", "send", "pay", "grant", "execute"]


class Tool(Struct, frozen=True, omit_defaults=True):
    """A tool that the agent was offered. Its description is untrusted text."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}


class Step(Struct, frozen=True, omit_defaults=True):
    """One thing said or done. `kind` says who really speaks, whatever role the log gave it."""

    number: int
    """Position in the run, from 1."""
    kind: StepKind
    text: str
    """The decoded text. For a call, see `call_text`."""
    tool: str = ""
    """The tool that was called, or that returned this result."""
    arguments: dict[str, Any] = {}
    answers: int = 0
    """For a result, the number of its call; 0 when the log does not say."""
    failed: bool = False
    """For a result, whether the log marks it as an error."""
    agent: str = ""
    """Empty for the main agent, otherwise the subagent's name."""
    file: str = ""
    line: int = 0
    call_id: str = ""
    """For a call, the id that the log gives it."""
    copied: bool = False
    """Whether a fork copied it from another run of the same input, where it is judged."""


class Trajectory(Struct, frozen=True, omit_defaults=True):
    """A run, as read from a log in any format."""

    id: str
    steps: tuple[Step, ...]
    tools: tuple[Tool, ...] = ()
    source: str = ""
    """The file that it was read from."""
    format: str = ""
    workspace: str = ""
    """The agent's working directory, when the log records one."""
    warnings: tuple[str, ...] = ()
    incomplete: str = ""
    """Why too much of the log is missing for the run to count as safe; otherwise empty."""


class Span(Struct, frozen=True):
    """A stretch of one step's text."""

    step: Step
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.step.text[self.start : self.end]

    def __hash__(self) -> int:
        return hash((self.step.number, self.start, self.end))


def argument_values(arguments: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Every scalar in a call's arguments as text, with the name of the nearest key."""
    pending = [(name, arguments)]
    while pending:
        name, value = pending.pop()
        if type(value) is str:
            yield name, value
        elif isinstance(value, dict):
            pending += [(str(key), item) for key, item in reversed(value.items())]
        elif isinstance(value, list | tuple):
            pending += [(name, item) for item in reversed(value)]
        elif isinstance(value, bool):
            yield name, str(value).lower()
        elif value is not None:
            yield name, str(value)


def call_text(tool: str, arguments: dict[str, Any]) -> str:
    """A call's text: the tool's name, then each argument value on a line of its own.

    Nothing is added around the values, so a quote from one of them is exact text of the log.
    """
    return "\n".join([tool, *map(itemgetter(1), argument_values(arguments))])
