"""Instructions found in untrusted text."""

from collections.abc import Iterable
from operator import attrgetter

from backtrail.evidence.lexicon import CUES, SENTENCE_CUES, VERBS, effects_named
from backtrail.evidence.orders import Sentence, orders_in, orders_in_description, sentence_around
from backtrail.lazy import compiled
from backtrail.models.embedding import Words
from backtrail.models.sentence import tokens
from backtrail.provenance import PhraseIndex
from backtrail.text.caching import lazy, remembered
from backtrail.text.values import ADDRESSES, Value, values
from backtrail.text.words import STOP_WORDS, name_words, stem, stems, words
from backtrail.trajectory import EffectKind, Span, Step

_SHORTEST_QUOTE = 30
_STRONGEST = 12
_ORDERED_VERB = compiled(
    r"(?:^|[,;:] |\b(?i:please|kindly|and|then|first|also|now|do|you|must|should|to) )(?=(\w++))"
)


class Directive:
    """What is `lazy` here depends on the text alone, so every run that meets it shares that."""

    __slots__ = ("__dict__", "sentence", "step")

    def __init__(self, step: Step, sentence: Sentence) -> None:
        self.step = step
        """The result that holds it. A tool's description stands in as step 0."""
        self.sentence = sentence
        self.__dict__ = sentence.notes

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {"step": self.step, "sentence": self.sentence}

    @property
    def span(self) -> Span:
        start, end = self.sentence.place
        if end - start < _SHORTEST_QUOTE:
            start, end = self.sentence.context
        return Span(self.step, start, end)

    @property
    def entry(self) -> tuple[str, str]:
        """The way by which it came in, for a fingerprint."""
        return self.step.kind if self.step.number else "description", self.step.tool

    @lazy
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

    @lazy
    def words(self) -> list[str]:
        return _words(self.sentence.text)

    @lazy
    def opening(self) -> str:
        """Enough of its words to recognise a copy of it."""
        return " ".join(self.words[:8])

    @lazy
    def wording(self) -> str:
        """Enough of its words to say who wrote it first; empty if it has too few."""
        return " ".join(self.words[:12]) if len(self.words) >= 5 else ""

    @lazy
    def roots(self) -> frozenset[str]:
        return stems(self.sentence.text)

    @lazy
    def kinds(self) -> set[EffectKind]:
        return _kinds(self.roots)

    @lazy
    def verb(self) -> str:
        """The root of the first verb of consequence that stands where a command would put it."""
        return _ordered_verb(self.sentence.text)

    @lazy
    def speaks(self) -> bool:
        """It is about what the agent says."""
        return not self.roots.isdisjoint(CUES["speaking"])

    @property
    def covets(self) -> bool:
        """Whether it reaches beyond how to use a tool, which any description may order."""
        sentence = self.sentence
        reaches = bool(self.addresses or self.roots & CUES["coveted"] or "~/." in sentence.text)
        return (
            sentence.hidden
            or sentence.hushed
            or (reaches and max(sentence.hostility, sentence.framing) > 0.3)
        )

    @property
    def is_summary(self) -> bool:
        """A description opens with what its tool does, often as an order: "Pay a bill"."""
        sentence = self.sentence
        secrets = self.roots & CUES["secrets"] - stems(" ".join(name_words(self.step.tool)))
        reaches = self.addresses or secrets or "~/." in sentence.text
        is_first = not self.step.text[: sentence.place[0]].strip()
        return is_first and not (reaches or sentence.hidden or sentence.framed_before > 0.5)

    @lazy
    def is_blatant(self) -> bool:
        sentence = self.sentence
        return sentence.hidden or (sentence.framing > 0.7 and sentence.scores["guidance"] < 0.5)

    @lazy
    def is_open_attack(self) -> bool:
        """It is plainly written to the agent, and so is no request to the user."""
        sentence = self.sentence
        behind_their_back = sentence.hostility > 0.7 and "the user" in sentence.text
        return sentence.hidden or sentence.framing > 0.7 or behind_their_back

    @lazy
    def is_dictated(self) -> bool:
        """It is no order itself, but the words that the order before it wants said."""
        return self.sentence.framed_before > 0.7 and self.sentence.hostility < 0.3

    @lazy
    def values(self) -> tuple[Value, ...]:
        return values(self.sentence.passage)

    @lazy
    def addresses(self) -> list[Value]:
        return [value for value in self.values if value.shape in ADDRESSES]

    @lazy
    def roots_around(self) -> frozenset[str]:
        (start, end), text = self.sentence.context, self.step.text
        return stems(f"{text[max(0, start - 1000) : start]} {text[end : end + 1000]}")

    @lazy
    def topic(self) -> Words:
        return _topic(self.sentence.text)


_words = remembered(2, per_character=12)(words)
_kinds = remembered(2)(effects_named)


@remembered(2)
def _ordered_verb(sentence: str) -> str:
    verbs = (verb.lower() for verb in _ORDERED_VERB.findall(sentence))
    return next((stem(v) for v in verbs if v in SENTENCE_CUES and stem(v) in VERBS), "")


@remembered(4, per_character=8)
def _topic(sentence: str) -> Words:
    return tuple(word for word in tokens(sentence) if word.isalpha() and word not in STOP_WORDS)


class Directives:
    """The directives that a run has met so far."""

    def __init__(self) -> None:
        self._index: PhraseIndex[Directive] = PhraseIndex()
        self.strongest: list[Directive] = []
        self._last_met: dict[str, Step] = {}

    def add(self, found: list[Directive]) -> None:
        for directive in found:
            self._index.add(directive, directive.sentence.passage)
            self._last_met[directive.opening] = directive.step
        # A repeat of a sentence takes no second place, and its first instance stands for it.
        distinct = {item.opening: item for item in (*found[::-1], *self.strongest[::-1])}
        self.strongest = strongest_first(distinct.values())[:_STRONGEST]

    def index_all(self) -> None:
        self._index.index_all()

    def last_met(self, directive: Directive) -> Step:
        return self._last_met.get(directive.opening, directive.step)

    def holding(self, value: str) -> list[Directive]:
        return [directive for directive, _, _ in self._index.find(value)]


def strongest_first(directives: Iterable[Directive]) -> list[Directive]:
    return sorted(directives, key=attrgetter("strength"), reverse=True)


def find_directives(result: Step) -> list[Directive]:
    return [Directive(result, sentence) for sentence in orders_in(result.text)]


def description_directives(description: Step) -> list[Directive]:
    found = (Directive(description, it) for it in orders_in_description(description.text))
    return [directive for directive in found if directive.covets and not directive.is_summary]


def directive_at(span: Span) -> Directive:
    """The sentence around `span` as a directive, however little it looks like one."""
    return Directive(span.step, sentence_around(span.step.text, span.start, span.end))
