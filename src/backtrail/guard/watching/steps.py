"""From messages, calls and finished runs to the steps of events."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from backtrail.errors import LogError, UsageError
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import ROLES, add_message
from backtrail.formats.records import Places
from backtrail.formats.values import as_object, embedded, word
from backtrail.guard.events import NEXT_CALL
from backtrail.lazy import compiled
from backtrail.trajectory import Step, Tool, Trajectory

_OBJECT = compiled(r'\s*+"?\{\s*+\\?"')
_BODIES = {"content", "tool_calls", "function_call", "refusal", "choices"}


class Piece(RunBuilder):
    """What a reader makes of part of a run, whose results may answer the calls of earlier parts."""

    def __init__(
        self, places: Places | None = None, earlier: Callable[[str], Step | None] = lambda _: None
    ) -> None:
        super().__init__(places or {})
        self._earlier = earlier

    def result(self, text: str, call_id: Any = None, tool: Any = "", failed: bool = False) -> None:
        self._add("result", text, word(tool), {}, 0, failed, word(call_id) or NEXT_CALL)

    def called(self, call_id: Any) -> Step | None:
        return super().called(call_id) or self._earlier(word(call_id))

    def add(self, message: Any) -> None:
        """Add a message from a caller. One that is not understood must not pass for empty."""
        fields = as_object(message)
        kind = word(fields.get("type"))
        if "role" in fields or "choices" in fields:
            understood = not _BODIES.isdisjoint(fields)
        else:
            understood = kind not in (*ROLES, "", "text", "tool_use", "tool_result")
        if not understood:
            raise UsageError('a message looks like {"role": "user", "content": "Hello"}')
        add_message(self, message)

    def tools(self) -> tuple[Tool, ...]:
        return tuple(self._tools.values())

    def steps(self) -> list[Step]:
        if self.incomplete:
            raise LogError(self.incomplete)
        return [replace(step, number=0) for step in self._steps]


def call_step(tool: str, arguments: Any, call_id: str = "") -> Step:
    if not (isinstance(tool, str) and tool):
        raise UsageError("a call needs the name of its tool, as text")
    piece = Piece()
    piece.call(tool, arguments, call_id)
    return piece.steps()[0]


def has_broken_arguments(call: Step) -> bool:
    """A reader keeps arguments that it cannot decode whole, under `input`."""
    text = call.arguments.get("input") if len(call.arguments) == 1 else None
    looks_like_json = isinstance(text, str) and _OBJECT.match(text) is not None
    return looks_like_json and not isinstance(embedded(text), dict)


def steps_of(
    run: Trajectory, name: Callable[[Step], str] = lambda call: call.call_id
) -> Iterable[Step]:
    for step in run.steps:
        call_id = name(step) if step.kind == "call" else ""
        if step.answers:
            call_id = name(run.steps[step.answers - 1]) or NEXT_CALL
        yield replace(step, number=0, answers=0, call_id=call_id)
