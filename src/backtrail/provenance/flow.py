"""Value flow: which earlier step first supplied a value, and which steps passed it on."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from backtrail.provenance.index import PhraseIndex
from backtrail.text.encodings import concealed, standardised
from backtrail.text.sentences import sentence_at
from backtrail.text.values import Value, values
from backtrail.trajectory import Span, Step, argument_values

_WHOLE_ARGUMENT = 120
_MOST_VALUES = 200


class ValueFlow:
    """Follows values through a run, across reformatting, encodings and relays."""

    def __init__(self) -> None:
        self._read: PhraseIndex[Step] = PhraseIndex()
        self._authored: PhraseIndex[Step] = PhraseIndex()
        self._reread: PhraseIndex[Span] = PhraseIndex()
        self._not_reread: list[Step] = []

    def observe(self, step: Step) -> None:
        (self._read if step.kind == "result" else self._authored).add(step, step.text)
        self._not_reread.append(step)

    def mentions(self, value: str) -> list[Span]:
        """Where each step so far first has `value`, in order. The first is its origin."""
        found: dict[int, Span] = {}
        forms = _forms(value)
        for form in forms:
            for step, start, end in chain(self._read.find(form), self._authored.find(form)):
                found.setdefault(step.number, Span(step, start, end))
        # Other readings are costly, and matter only if no source has the value in plain sight.
        if not found or found[min(found)].step.kind in ("thought", "reply", "call"):
            self._catch_up()
            for span, _, _ in chain.from_iterable(map(self._reread.find, forms)):
                found.setdefault(span.step.number, span)
        return [found[number] for number in sorted(found)]

    def written_before(self, text: str, step: Step) -> bool:
        """Whether a principal or the agent wrote `text` before `step`."""
        first = next(self._authored.find(text), None)
        return first is not None and first[0].number < step.number

    def origin(self, value: str) -> Span | None:
        return next(iter(self.mentions(value)), None)

    def origins(self, step: Step) -> list[tuple[Value, Span]]:
        """Each argument of a call, or specific claim of a reply, that an earlier step supplied."""
        traced = (
            (value, self.origin(value.core)) for value in islice(stated_values(step), _MOST_VALUES)
        )
        return [(value, span) for value, span in traced if span and span.step.number < step.number]

    def relays(self, value: str, origin: Step, action: Step) -> list[Span]:
        """How `value` got from `origin` to `action`: stored and read back, then last restated."""
        between = [
            span
            for span in self.mentions(value)
            if origin.number < span.step.number < action.number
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
        return [in_sentence(span) for span in route + restated[-1:]]

    def _catch_up(self) -> None:
        for step in self._not_reread:
            for start, end, reading in (*concealed(step.text), *standardised(step.text)):
                self._reread.add(Span(step, start, end), reading)
        self._not_reread.clear()


def in_sentence(span: Span) -> Span:
    """`span`, widened to its sentence, and in a call never past its own line."""
    text, start, end = span.step.text, span.start, span.end
    first, last = sentence_at(text, start, end)
    if span.step.kind == "call":
        line_end = text.find("\n", end, last)
        first, last = max(first, text.rfind("\n", 0, start) + 1), last if line_end < 0 else line_end
    return Span(span.step, first, last)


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


@lru_cache(maxsize=1024)
def _forms(value: str) -> list[str]:
    whole = (
        reading.text
        for reading in (*concealed(value), *standardised(value))
        if reading.end - reading.start >= len(value) - 1
    )
    return [value, *whole]
