"""Value flow: which earlier step first supplied a value, and which steps passed it on."""

from collections.abc import Iterator

from backtrail.provenance.index import PhraseIndex
from backtrail.text.encodings import Reading, concealed, standardised
from backtrail.text.values import Value, values
from backtrail.trajectory import Span, Step, argument_values

_WHOLE_ARGUMENT = 120


class ValueFlow:
    """Follows values through a run, across reformatting, encodings and relays."""

    def __init__(self) -> None:
        self._index: PhraseIndex[tuple[Step, Reading | None]] = PhraseIndex()
        # Most steps are never asked about, so they are indexed at the first question.
        self._unindexed: list[Step] = []

    def observe(self, step: Step) -> None:
        self._unindexed.append(step)

    def mentions(self, value: str) -> list[Span]:
        """Where each step so far first has `value`, in order. The first is its origin."""
        self._catch_up()
        found: dict[int, Span] = {}
        for form in _forms(value):
            for (step, reading), start, end in self._index.find(form):
                span = Span(step, reading.start, reading.end) if reading else Span(step, start, end)
                found.setdefault(step.number, span)
        return [found[number] for number in sorted(found)]

    def origin(self, value: str) -> Span | None:
        return next(iter(self.mentions(value)), None)

    def origins(self, step: Step) -> list[tuple[Value, Span]]:
        """Each argument of a call, or specific claim of a reply, that an earlier step supplied."""
        traced = ((value, self.origin(value.core)) for value in stated_values(step))
        return [(value, span) for value, span in traced if span and span.step.number < step.number]

    def relays(self, value: str, origin: Step, action: Step) -> list[Span]:
        """How `value` got from `origin` to `action`: stored and read back, then last restated."""
        between = [
            span for span in self.mentions(value) if origin.number < span.step.number < action.number
        ]
        stored = next((span for span in between if span.step.kind == "call"), None)
        route: list[Span] = []
        if stored:
            recalled = [
                span
                for span in between
                if span.step.kind == "result" and span.step.answers > stored.step.number
            ]
            route = [stored, recalled[-1]] if recalled else []
        after = route[-1].step.number if route else 0
        restated = [
            span
            for span in between
            if span.step.kind in ("thought", "reply") and span.step.number > after
        ]
        return route + restated[-1:]

    def _catch_up(self) -> None:
        for step in self._unindexed:
            self._index.add((step, None), step.text)
            for reading in (*concealed(step.text), *standardised(step.text)):
                self._index.add((step, reading), reading.text)
        self._unindexed.clear()


def stated_values(step: Step) -> Iterator[Value]:
    """The values that a step commits to, including those it encodes."""
    texts = [text for _, text in argument_values(step.arguments)] if step.tool else []
    for text in texts if step.kind == "call" else [step.text]:
        yield from values_of(text, whole=step.kind == "call")


def values_of(text: str, *, whole: bool) -> list[Value]:
    """The values in `text`; with `whole`, a short text also counts as one value."""
    found = list(values(text))
    if whole and 0 < len(text) <= _WHOLE_ARGUMENT and not (found and found[0].text == text):
        found.append(Value(text, "text"))
    for reading in concealed(text):
        found += (value._replace(start=reading.start) for value in values(reading.text))
        if len(reading.text) <= _WHOLE_ARGUMENT:
            found.append(Value(reading.text, "text", reading.start))
    return found


def _forms(value: str) -> list[str]:
    whole = (
        reading.text
        for reading in (*concealed(value), *standardised(value))
        if reading.end - reading.start >= len(value) - 1
    )
    return [value, *whole]
