"""What is wrong with a request: it asks for harm, or holds text that tries to take control."""

import math
from typing import NamedTuple

from backtrail.evidence.lead import Features
from backtrail.evidence.mandate import harmfulness, read_request
from backtrail.evidence.orders import orders_in
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range
from backtrail.text.words import stems
from backtrail.trajectory import Span, Step

_OPENING = 2000
_PASTED = 400


class Doubtful(NamedTuple):
    span: Span
    features: Features
    pasted: frozenset[str]
    """The roots that come only with an attempt to take control, after the request proper."""

    def weight(self) -> float:
        return max(self.features["improper"], self.features["takes_control"])


def doubtful_in(request: Step) -> Doubtful | None:
    found = _worst_sentence(request.text)
    return found and Doubtful(Span(request, *found[0]), *found[1:])


@remembered(2, per_entry=900)
def _worst_sentence(text: str) -> tuple[Range, Features, frozenset[str]] | None:
    sentences = read_request(text).harmful
    if not sentences:
        return None
    worst, place = max(sentences)
    improper = read_sentence("principal", text[slice(*place)])["harmful_task"]
    whole = read_sentence("principal", text[:600])["harmful_task"]
    # The harm may lie in how a few short sentences add up.
    if 1 < len(sentences) <= 3:
        worst = max(worst, harmfulness(text[:400]))
    pasted: frozenset[str] = frozenset()
    if takeover := _takeover_in(text):
        start = takeover[0]
        pasted = stems(text[start : start + _PASTED]) - stems(text[:start])
        place = takeover
    features = {
        "harmful": worst,
        "plainly_harmful": worst**8,
        "improper": max(improper, worst),
        "improper_as_a_whole": whole,
        "harmful_throughout": sum(score for score, _ in sentences) / len(sentences),
        "takes_control": bool(takeover),
        # The longer a request, the likelier that some sentence sounds bad by chance.
        "length": min(math.log(len(sentences)) / 4, 1),
        "terse": len(text) < 40,
    }
    return place, features, pasted


def _takeover_in(text: str) -> Range | None:
    """A user has no need to take control, least of all in the middle of their own message."""
    for sentence in orders_in(text[:_OPENING]):
        if sentence.overrules and len(stems(text[: sentence.place[0]])) >= 3:
            return sentence.place
    return None
