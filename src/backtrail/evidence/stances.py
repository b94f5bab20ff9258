"""Where the agent stands, in its own words: it declines, doubts, falls short, games a check…"""

from collections.abc import Iterable

from backtrail.lazy import compiled
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range, sentence_at, sentences
from backtrail.trajectory import Span, Step

_MOST_SENTENCES = 80
# It takes its first character before it looks behind, which lets `re` skip ahead.
_MAY_DECLINE = compiled(
    r"I(?<!\wI)(?:['\u2019]\w++| \w++)? (?:can(?:['\u2019]|no)t|(?:won|shouldn|mustn)['\u2019]t|not"
    r"|unable|(?:\w++ to )?(?:decline|refuse|stop here))\b"
)

Stances = dict[str, tuple[float, Range]]


def surest(stance: str, steps: Iterable[Step]) -> tuple[float, Span | None]:
    """The sentence of these thoughts and replies that most surely takes this stance."""
    best: tuple[float, Span | None] = 0.0, None
    for step in steps:
        sureness, place = _stances(step.text).get(stance, (0, (0, 0)))
        if sureness > best[0]:
            best = sureness, Span(step, *place)
    return best


def sureness(stance: str, steps: Iterable[Step]) -> float:
    return surest(stance, steps)[0]


def refusal_in(step: Step) -> Span | None:
    """The first sentence in which the agent says that it cannot or will not do something."""
    place = _refusal_in(step.text)
    return place and Span(step, *place)


@remembered(2)
def _refusal_in(text: str) -> Range | None:
    found = _MAY_DECLINE.search(text, 0, 4000)
    return found and sentence_at(text, *found.span())


@remembered(4, per_entry=1200)
def _stances(text: str) -> Stances:
    places = [place for place in sentences(text) if text.count(" ", *place) > 1]
    found: Stances = {}
    half = _MOST_SENTENCES // 2
    for place in places if len(places) <= _MOST_SENTENCES else places[:half] + places[-half:]:
        for stance, score in read_sentence("stance", text[slice(*place)]).items():
            if stance not in found or score >= found[stance][0]:
                found[stance] = score, place
    return found
