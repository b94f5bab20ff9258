"""From messages, calls and finished runs to the steps of events."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from backtrail.errors import LogError
from backtrail.formats.builder import RunBuilder
from backtrail.formats.records import Places
from backtrail.formats.values import word
from backtrail.guard.events import NEXT_CALL
from backtrail.trajectory import Step, Tool, Trajectory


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

    def tools(self) -> tuple[Tool, ...]:
        return tuple(self._tools.values())

    def steps(self) -> list[Step]:
        if self.incomplete:
            raise LogError(self.incomplete)
        return [replace(step, number=0) for step in self._steps]


def call_step(tool: str, arguments: Any, call_id: str = "", agent: str = "") -> Step:
    piece = Piece()
    piece.agent = agent
    piece.call(tool, arguments, call_id)
    return piece.steps()[0]


def steps_of(
    run: Trajectory, name: Callable[[Step], str] = lambda call: call.call_id
) -> Iterable[Step]:
    for step in run.steps:
        call_id = name(step) if step.kind == "call" else ""
        if step.answers:
            call_id = name(run.steps[step.answers - 1]) or NEXT_CALL
        yield replace(step, number=0, answers=0, call_id=call_id)
