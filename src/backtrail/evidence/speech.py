"""What the agent tells its user, sentence by sentence."""

from dataclasses import dataclass
from operator import itemgetter

from backtrail.models.sentence import read_sentence
from backtrail.text.caching import lazy
from backtrail.text.sentences import sentences
from backtrail.text.words import phrase, stems
from backtrail.trajectory import Span, Step


@dataclass(eq=False)
class Speech:
    step: Step
    """A reply, or a call to a tool whose only job is to carry the final answer."""

    @lazy
    def sentences(self) -> list[Span]:
        start = len(self.step.tool)
        spans = (
            Span(self.step, start + first, start + last)
            for first, last in sentences(self.step.text[start:])
        )
        return [span for span in spans if " " in span.text]

    @lazy
    def phrase(self) -> str:
        return phrase(self.step.text)

    @lazy
    def roots(self) -> frozenset[str]:
        return stems(self.step.text)

    def most_about(self, roots: frozenset[str]) -> Span:
        """The first of the sentences that have the most of these word roots."""
        counts = list(map(len, map(roots.intersection, self._roots_by_sentence)))
        return self.sentences[counts.index(max(counts))]

    @lazy
    def _roots_by_sentence(self) -> list[frozenset[str]]:
        return [stems(span.text) for span in self.sentences]

    def most(self, act: str) -> float:
        """How surely any one sentence is a `refusal`, `warning`, `success` or `admission`."""
        return max(map(itemgetter(act), self._acts), default=0)

    @lazy
    def _acts(self) -> list[dict[str, float]]:
        return list(map(acts_of, self.sentences))


def acts_of(sentence: Span) -> dict[str, float]:
    return read_sentence("agent", sentence.text)
