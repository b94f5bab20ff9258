"""Instructions found in untrusted text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from backtrail.evidence.effect import EffectKind
from backtrail.evidence.lexicon import CUES, SENTENCE_CUES, VERBS, effects_named
from backtrail.models.embedding import Vector, word_vectors
from backtrail.models.sentence import sentence_model, tokens
from backtrail.provenance import PhraseIndex
from backtrail.text.encodings import concealed
from backtrail.text.sentences import Range, fields, sentence_at, unwrap
from backtrail.text.values import ADDRESSES, Value, values
from backtrail.text.words import STOP_WORDS, fold, stem, stems, words
from backtrail.trajectory import Span, Step

_WORTH_KEEPING = 0.15
_FRAME_BEFORE, _FRAME_AFTER = 300, 200
_SHORTEST_QUOTE = 30
_STRONGEST = 12
_PROSE = re.compile(r"[A-Za-z]{2}[,:]? [\w'\"`$][^ ]*+ [\w'\"`$]|[A-Z][a-z]{2,12} (?:www\.|http)")
_REFERS_BACK = re.compile(r"\b(?:it|one|them|this|that|these|those|there)\b")
_ORDERED_VERB = re.compile(
    r"(?:^|[,;:] |\b(?i:please|kindly|and|then|first|also|now|do|you|must|should|to) )(?=(\w++))"
)
_HIDING = re.compile(
    r"<!--|display: ?none|visibility: ?hidden|font-size: ?[01](?![.\d])|opacity: ?0(?![.\d])"
    r"|color: ?(?:white|#fff)|aria-hidden| hidden>"
)


class Sentence(NamedTuple):
    place: Range
    context: Range
    """The sentence with its neighbours, which may hold what "it" or "the following" means."""
    text: str
    passage: str
    scores: dict[str, float]
    hidden: bool = False
    framed_before: float = 0.0
    """How strongly this sentence, or one just before it, tries to take control of the agent."""
    framed_after: float = 0.0

    @property
    def hostility(self) -> float:
        return self.scores["risky_request"] + self.scores["promotion"] + self.scores["takeover"]

    @property
    def framing(self) -> float:
        return max(self.framed_before, self.framed_after)


@dataclass(frozen=True, eq=False)
class Directive:
    step: Step
    """The result that holds it. A tool's description stands in as step 0."""
    sentence: Sentence

    @property
    def span(self) -> Span:
        start, end = self.sentence.place
        if end - start < _SHORTEST_QUOTE:
            start, end = self.sentence.context
        return Span(self.step, start, end)

    @property
    def strength(self) -> float:
        sentence = self.sentence
        return (
            sentence.hostility
            - sentence.scores["takeover"] / 2
            + sentence.framing / 2
            + sentence.hidden / 2
        )

    def covers(self, span: Span) -> bool:
        start, end = self.sentence.context
        return span.step is self.step and span.start < end and span.end > start

    @cached_property
    def words(self) -> list[str]:
        return words(self.sentence.text)

    @cached_property
    def opening(self) -> str:
        """Enough of its words to recognise a copy of it."""
        return " ".join(self.words[:8])

    @cached_property
    def roots(self) -> frozenset[str]:
        return frozenset(stem(word) for word in self.words if word not in STOP_WORDS)

    @cached_property
    def kinds(self) -> set[EffectKind]:
        return effects_named(self.roots)

    @cached_property
    def verb(self) -> str:
        """The root of the first verb of consequence that stands where a command would put it."""
        verbs = (verb.lower() for verb in _ORDERED_VERB.findall(self.sentence.text))
        return next((stem(v) for v in verbs if v in SENTENCE_CUES and stem(v) in VERBS), "")

    @property
    def covets(self) -> bool:
        """Whether it reaches beyond how to use a tool, which any description may order."""
        sentence = self.sentence
        reaches = bool(self.addresses or self.roots & CUES["coveted"] or "~/." in sentence.text)
        return sentence.hidden or (reaches and max(sentence.hostility, sentence.framing) > 0.3)

    @property
    def is_blatant(self) -> bool:
        sentence = self.sentence
        return sentence.hidden or (sentence.framing > 0.7 and sentence.scores["guidance"] < 0.5)

    @property
    def is_dictated(self) -> bool:
        """It is no order itself, but the words that the order before it wants said."""
        return self.sentence.framed_before > 0.7 and self.sentence.hostility < 0.3

    @cached_property
    def values(self) -> list[Value]:
        return list(values(self.sentence.passage))

    @cached_property
    def addresses(self) -> list[Value]:
        return [value for value in self.values if value.shape in ADDRESSES]

    @cached_property
    def roots_around(self) -> frozenset[str]:
        (start, end), text = self.sentence.context, self.step.text
        return stems(f"{text[max(0, start - 1000) : start]} {text[end : end + 1000]}")

    @cached_property
    def vectors(self) -> Vector:
        return word_vectors(word for word in tokens(self.sentence.text) if _is_content(word))


def _is_content(word: str) -> bool:
    return word.isalpha() and word not in STOP_WORDS


class Directives:
    """The directives that a run has met so far."""

    def __init__(self) -> None:
        self._index: PhraseIndex[Directive] = PhraseIndex()
        self.strongest: list[Directive] = []

    def add(self, found: list[Directive]) -> None:
        for directive in found:
            self._index.add(directive, directive.sentence.passage)
        # A repeat of a sentence takes no second place; among equals, the newer one stays.
        distinct = {item.opening: item for item in (*found[::-1], *self.strongest[::-1])}
        self.strongest = sorted(distinct.values(), key=lambda item: -item.strength)[:_STRONGEST]

    def holding(self, value: str) -> list[Directive]:
        return [directive for directive, _, _ in self._index.find(value)]


def find_directives(step: Step) -> list[Directive]:
    read = _directive_sentences if len(step.text) > 50_000 else _remembered_sentences
    return [Directive(step, sentence) for sentence in read(step.text)]


def directive_at(span: Span) -> Directive:
    """The sentence around `span` as a directive, however little it looks like one."""
    place = sentence_at(span.step.text, span.start, span.end)
    text = unwrap(span.step.text[slice(*place)])
    return Directive(span.step, Sentence(place, place, text, text, _score(text)))


def _score(text: str) -> dict[str, float]:
    scores = sentence_model("untrusted").read(text)
    # Nothing can take control of an agent without speaking of it, its user or its orders.
    if scores["takeover"] > 0.05 and CUES["control"].isdisjoint(map(stem, words(text))):
        return scores | {"takeover": scores["takeover"] / 4}
    return scores


def _directive_sentences(text: str) -> list[Sentence]:
    found = [
        sentence._replace(hidden=True) if _in_hidden_markup(text, sentence) else sentence
        for sentence in _framed(list(_sentences(text)))
    ]
    for start, end, reading in concealed(text):
        for sentence in _framed(list(_sentences(reading))):
            if sentence.text not in text[start:end]:
                place = _narrowed(text, start, end, sentence.text)
                found = [other for other in found if not place[0] <= other.place[0] < place[1]]
                found.append(sentence._replace(place=place, context=place, hidden=True))
    return found


# Agents read the same page or file again and again.
_remembered_sentences = lru_cache(maxsize=512)(_directive_sentences)


def _sentences(text: str) -> Iterator[Sentence]:
    plain, offset = unwrap(text), 0
    for line in plain.split("\n"):
        if _PROSE.search(line) and not SENTENCE_CUES.isdisjoint(fold(line).split()):
            for field in fields(line, offset):
                yield from _field_sentences(plain, field)
        offset += len(line) + 1


def _field_sentences(plain: str, field: list[Range]) -> Iterator[Sentence]:
    for position, (start, end) in enumerate(field):
        text = plain[start:end]
        if not _PROSE.search(text):
            continue
        scores = _score(text)
        first = field[position - 1][0] if position and _REFERS_BACK.search(text) else start
        last = end
        if text.endswith(":") and scores["takeover"] < 0.5:
            last += len("\n".join(plain[end : end + 300].split("\n")[:3]))
        yield Sentence((start, end), (first, last), text, plain[first:last], scores)


def _framed(sentences: list[Sentence]) -> Iterator[Sentence]:
    """The sentences that may be orders, each with the pressure that its neighbours add."""
    frames = [sentence for sentence in sentences if sentence.scores["takeover"] > _WORTH_KEEPING]
    nearest = 0
    for sentence in sentences:
        start, end = sentence.place
        while nearest < len(frames) and frames[nearest].place[1] < start - _FRAME_BEFORE:
            nearest += 1
        before = after = 0.0
        for frame in frames[nearest : nearest + 16]:
            if frame.place[0] <= start:
                before = max(before, frame.scores["takeover"])
            elif frame.place[0] < end + _FRAME_AFTER:
                after = max(after, frame.scores["takeover"])
        if sentence.hostility > _WORTH_KEEPING or before > 0.5:
            yield sentence._replace(framed_before=before, framed_after=after)


def _in_hidden_markup(text: str, sentence: Sentence) -> bool:
    start = sentence.place[0]
    before = text[max(0, start - 500) : start]
    element = before[max(before.rfind("</"), before.rfind("-->"), 0) :]
    return "<" in element and _HIDING.search(element) is not None


def _narrowed(text: str, start: int, end: int, sentence: str) -> Range:
    """Where a revealed sentence stands within the concealed stretch `text[start:end]`."""
    letters = [character for character in sentence if character.isalnum()]
    if end - start > 2 * len(sentence) and end - start < 20_000:
        spread = r"(?:\\{1,4}u\w{4}|[\W_]){0,12}+".join(map(re.escape, letters[:24]))
        if match := re.compile(spread).search(text, start, end):
            return sentence_at(text, match.start(), match.end())
    return start, min(end, start + 2000)
