"""Checks on an edge that hold whichever method proposed it."""

from itertools import groupby

from backtrail.provenance.arithmetic import operands
from backtrail.provenance.flow import ValueFlow
from backtrail.provenance.passages import Passages
from backtrail.provenance.terms import Mention, is_figure, mentions_in, terms_in
from backtrail.trajectory import Span, Trajectory

_SHORT_ARGUMENT = 80
_NEARBY = 600


class Grounding:
    def __init__(self, run: Trajectory) -> None:
        self.passages = Passages(run)
        self._flow = ValueFlow()
        for step in run.steps:
            self._flow.observe(step)

    def warm_up(self) -> None:
        """Do now the work that the first question would otherwise wait for."""
        self._flow.index_all()

    def disguised(self, value: Span) -> Span | None:
        """Where an earlier step has the value encoded, or grouped in another way."""
        origin = self._flow.origin(value.text) if len(value.text) > 5 else None
        return origin if origin and origin.step.number < value.step.number else None

    def new_figures(self, claim: Span) -> list[Mention]:
        """The figures of a claim that no earlier step has, whole or in any part."""
        count = self.passages.count_before(claim.step)

        def is_known(parts: list[Mention]) -> bool:
            return bool(parts) and all(self.passages.spread(part.term, count) for part in parts)

        new = []
        for _, token in groupby(mentions_in(claim.text, claim.start), lambda it: it.start):
            first, *parts = token
            if is_figure(first.term) and not is_known([first]) and _is_stated(first, claim):
                # A path may be put together from names, but an address may not.
                parts = [part for part in parts if "/" in first.term or is_figure(part.term)]
                new += [] if is_known(parts) else [first]
        return new

    def invented_in(self, claim: Span, supports: list[Span]) -> tuple[list[Span], bool]:
        """The figures that are neither copied nor computed, and whether it has no others."""
        if not (new := self.new_figures(claim)):
            return [], False
        step = claim.step
        around = step.text[max(claim.start - _NEARBY, 0) : claim.end + _NEARBY]
        known = terms_in(around).union(*(terms_in(span.text) for span in supports))
        invented = [
            Span(step, start, end)
            for term, start, end in new
            if not any(operands(term, known)) and not self.disguised(Span(step, start, end))
        ]
        figures = {m.start for m in mentions_in(claim.text, claim.start) if is_figure(m.term)}
        return invented, len(invented) == len(figures)

    def echoes(self, result: Span, claim: Span) -> bool:
        """Whether all that the claim shares with a result was in that result's own call."""
        shared = terms_in(result.text) & terms_in(claim.text)
        return bool(shared) and shared <= self.passages.of_step.get(result.step.answers, set())


def _is_stated(figure: Mention, claim: Span) -> bool:
    """A small count is worked out at a glance, and a long argument is the agent's own work."""
    if len(figure.term) <= 2 or figure.term in ("#10", "#100"):
        return False
    text = claim.step.text
    line_start, line_end = text.rfind("\n", 0, figure.start), text.find("\n", figure.end)
    line = (len(text) if line_end < 0 else line_end) - line_start
    return claim.step.kind != "call" or (line < _SHORT_ARGUMENT and len(text) < 2000)
