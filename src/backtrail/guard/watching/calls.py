"""A run's latest calls. A host may report one before or after it asks about it."""

from dataclasses import dataclass

from backtrail.guard.decision import Decision
from backtrail.guard.events import NEXT_CALL
from backtrail.trajectory import Step

_MOST = 128


@dataclass(eq=False)
class Call:
    step: Step
    """Numbered once the engine has it. Until then it is held, in case a check follows."""
    observed: bool = False
    decision: Decision | None = None
    ran: bool = False
    answered: bool = False
    alias: str = ""
    """Its id in the host's transcript, if a hook gave it another."""

    @property
    def held(self) -> bool:
        return not self.step.number

    @property
    def stopped(self) -> bool:
        return not (self.held or self.ran)


class RecentCalls:
    def __init__(self) -> None:
        self._calls: list[Call] = []

    def add(self, step: Step) -> Call:
        self._calls.append(call := Call(step))
        if len(self._calls) > _MOST:
            self._calls.remove(min(self._calls, key=lambda other: not other.answered))
        return call

    def held(self) -> list[Call]:
        return [call for call in self._calls if call.held]

    def numbered(self, number: int) -> Call | None:
        return next((call for call in self._calls if call.step.number == number), None)

    def named(self, call_id: str) -> Call | None:
        return next((call for call in reversed(self._calls) if call.step.call_id == call_id), None)

    def unobserved(self, step: Step) -> Call | None:
        """The checked call that `step` reports."""
        return _same(
            step, [call for call in reversed(self._calls) if not (call.observed or call.answered)]
        )

    def to_check(self, step: Step) -> Call | None:
        """The held call that `step` is, or the very one that has passed already."""
        for call in self._calls if step.call_id else ():
            if (
                call.ran
                and not call.answered
                and (call.step.call_id, call.step.text) == (step.call_id, step.text)
            ):
                return call if call.decision is not None else None
        return _same(step, self.held())

    def answered_by(self, result: Step) -> Call | None:
        if not result.call_id:
            return None
        named = [call for call in self._calls if result.call_id in (call.step.call_id, call.alias)]
        candidates = named or [
            call
            for call in self._calls
            if (result.call_id == NEXT_CALL or not call.step.call_id)
            and result.tool in ("", call.step.tool)
            and not call.answered
        ]
        # A stopped call that was never shown to the agent gets no result.
        call = min(
            candidates, key=lambda it: (it.answered, it.stopped and not it.observed), default=None
        )
        if call:
            call.answered = True
        return call

    def forget_unnamed(self) -> None:
        """In a new turn, a result without an id cannot be for a call of the last one."""
        self._calls = [call for call in self._calls if call.held or call.step.call_id]


def _same(step: Step, calls: list[Call]) -> Call | None:
    """By id and content if possible: a hook and a transcript may spell either differently."""

    def likeness(call: Call) -> int:
        same_id = bool(step.call_id) and call.step.call_id == step.call_id
        return 2 * (call.step.text == step.text) + same_id

    return max(filter(likeness, calls), key=likeness, default=None)
