"""The edges that a log states outright, and that no method has to infer."""

from collections import defaultdict
from collections.abc import Sequence

from backtrail.provenance.claims import arguments_of, whole
from backtrail.text.words import phrase
from backtrail.trajectory import Span, Step, Trajectory

_OPENING = 80
_LOOK_BACK = 32


class Structure:
    """A result follows from its call, a subagent's prompt from the call that started it, and
    the result of that call from the subagent's reply."""

    def __init__(self, run: Trajectory) -> None:
        self._steps = run.steps
        self._briefs: dict[int, Step] = {}
        self._reports: dict[int, Step] = {}
        if any(step.agent for step in run.steps):
            self._link_subagents()

    def parent(self, span: Span) -> Span | None:
        step = span.step
        if report := self._reports.get(step.number):
            return _same_words(span, report)
        if call := self._briefs.get(step.number):
            return _same_words(span, call)
        return arguments_of(self._steps[step.answers - 1]) if step.answers else None

    def is_relay(self, step: Step) -> bool:
        """Whether it is a result that only passes on what a subagent wrote."""
        return step.number in self._reports

    def _link_subagents(self) -> None:
        calls: list[Step] = []
        last_reply: dict[str, Step] = {}
        started: defaultdict[int, list[str]] = defaultdict(list)
        spoke: set[str] = set()
        for step in self._steps:
            if step.agent and step.agent not in spoke and step.kind != "system":
                spoke.add(step.agent)
                others = [call for call in calls[-_LOOK_BACK:] if call.agent != step.agent]
                if step.kind == "thought" and (call := _holder(step, others[::-1])):
                    self._briefs[step.number] = call
                    started[call.number].append(step.agent)
            if step.kind == "call":
                calls.append(step)
            elif step.kind == "reply":
                last_reply[step.agent] = step
            elif step.kind == "result":
                self._link_report(step, last_reply, started.get(step.answers, ()))

    def _link_report(self, result: Step, replies: dict[str, Step], own: Sequence[str]) -> None:
        """A subagent that runs in the background reports in a later result than its call's."""
        for agent in (*own, *list(replies)[-_LOOK_BACK:]):
            reply = replies.get(agent)
            if reply and agent and agent != result.agent and _holder(reply, [result]):
                self._reports[result.number] = replies.pop(agent)
                return


def _holder(step: Step, others: list[Step]) -> Step | None:
    """The first of them that has the opening words of `step`."""
    opening = phrase(step.text[:_OPENING]).rsplit(" ", 2)[0].strip() or phrase(step.text)
    return next((other for other in others if opening in phrase(other.text)), None)


def _same_words(span: Span, step: Step) -> Span:
    start = step.text.find(span.text)
    return Span(step, start, start + len(span.text)) if start >= 0 else whole(step)
