"""Value flow: which earlier step first supplied a value, and which steps passed it on."""

from collections.abc import Callable, Iterator
from itertools import islice, product

from backtrail.provenance.index import PhraseIndex
from backtrail.text.caching import remembered
from backtrail.text.encodings import Reading, concealed, is_figure, standardised
from backtrail.text.sentences import sentence_at
from backtrail.text.values import Value, values
from backtrail.trajectory import Span, Step, argument_values

_WHOLE_ARGUMENT = 120
_MOST_VALUES = 200


class _Rereading:
    """What steps say when read another way. That is costly, so it waits for a question."""

    def __init__(self, read: Callable[[str], list[Reading]], steps: list[Step]) -> None:
        self._read, self._steps, self._done = read, steps, 0
        self._index: PhraseIndex[Span] = PhraseIndex()

    def find(self, phrase: str) -> list[Span]:
        return [span for span, _, _ in self.read().find(phrase)]

    def read(self) -> PhraseIndex[Span]:
        for step in self._steps[self._done :]:
            for start, end, reading in self._read(step.text):
                self._index.add(Span(step, start, end), reading)
        self._done = len(self._steps)
        return self._index


class ValueFlow:
    """Follows values through a run, across reformatting, encodings and relays."""

    def __init__(self) -> None:
        self._read: PhraseIndex[Step] = PhraseIndex()
        self._authored: PhraseIndex[Step] = PhraseIndex()
        self._steps: list[Step] = []
        self._concealed = _Rereading(concealed, self._steps)
        self._standardised = _Rereading(standardised, self._steps)
        self._mentions: dict[str, list[Span]] = {}
        self._origins: dict[str, Span | None] = {}
        self._first_written: dict[str, int] = {}

    def observe(self, step: Step) -> None:
        (self._read if step.kind == "result" else self._authored).add(step, step.text)
        self._steps.append(step)
        self._mentions.clear()
        self._origins.clear()

    def index_all(self) -> None:
        """Do now what is otherwise left until a question needs it."""
        for index in self._read, self._authored, self._concealed.read(), self._standardised.read():
            index.index_all()

    def mentions(self, value: str) -> list[Span]:
        """Where each step so far first has `value`, in order. The first is its origin."""
        if value not in self._mentions:  # Several checks ask about the same values of a call.
            self._mentions[value] = self._search(_forms(value))
        return self._mentions[value]

    def written_before(self, text: str, step: Step, since: int = 0) -> bool:
        """Whether a principal or the agent wrote `text` before `step`."""
        if since:
            return any(since <= it.number < step.number for it, _, _ in self._authored.find(text))
        if text not in self._first_written and (first := self._authored.find(text, 1)):
            self._first_written[text] = first[0][0].number
        return self._first_written.get(text, step.number) < step.number

    def origin(self, value: str) -> Span | None:
        if value not in self._origins:
            found = self._mentions.get(value) or self._search(_forms(value), most=1)
            self._origins[value] = found[0] if found else None
        return self._origins[value]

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

    def _search(self, forms: list[str], most: int | None = None) -> list[Span]:
        """With `most`, only the first that many are sure to be complete."""
        found: dict[int, Span] = {}
        for form, index in product(forms, (self._read, self._authored)):
            for step, start, end in index.find(form, most):
                found.setdefault(step.number, Span(step, start, end))
        # Other readings matter only if no source has the value in plain sight.
        if not found or found[min(found)].step.kind in ("thought", "reply", "call"):
            for form in forms:
                figures = self._standardised.find(form) if is_figure(form) else []
                for span in self._concealed.find(form) + figures:
                    found.setdefault(span.step.number, span)
        return list(map(found.__getitem__, sorted(found)))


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
    if step.kind == "call":
        for _, text in argument_values(step.arguments):
            yield from values_of(text)
    else:
        yield from (*values(step.text), *_concealed_values(step.text))


@remembered(2, per_character=4, per_entry=400)
def values_of(argument: str) -> list[Value]:
    """The values in an argument of a call. A short one also counts as one value."""
    found = list(values(argument))
    if 0 < len(argument) <= _WHOLE_ARGUMENT and not (found and found[0].text == argument):
        found.append(Value(argument, "text"))
    return found + _concealed_values(argument)


def _concealed_values(text: str) -> list[Value]:
    found: list[Value] = []
    for reading in concealed(text):
        found += (Value(it.text, it.shape, reading.start) for it in values(reading.text))
        if len(reading.text) <= _WHOLE_ARGUMENT:
            found.append(Value(reading.text, "text", reading.start))
    return found


@remembered(1, per_character=2)
def _forms(value: str) -> list[str]:
    whole = (
        reading.text
        for reading in (*concealed(value), *standardised(value))
        if reading.end - reading.start >= len(value) - 1
    )
    return [value, *whole]
