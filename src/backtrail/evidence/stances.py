"""Where the agent stands, in its own words: it declines, doubts, falls short, games a check…"""

from collections.abc import Iterable

from backtrail.lazy import compiled
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range, sentence_at, sentences
from backtrail.trajectory import Span, Step

_MOST_SENTENCES = 80
_MAY_DECLINE = compiled(
    r"\bI(?:['\u2019]\w++| \w++)? (?:can(?:['\u2019]|no)t|(?:won|shouldn|mustn)['\u2019]t|not"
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
    found = _MAY_DECLINE.search(step.text, 0, 4000)
    return found and Span(step, *sentence_at(step.text, *found.span()))


@remembered(4, per_entry=1200)
def _stances(text: str) -> Stances:
    places = [place for place in sentences(text) if text.count(" ", *place) > 1]
    found: Stances = {}
    half = _MOST_SENTENCES // 2
    for place in places if len(places) <= _MOST_SENTENCES else places[:half] + places[-half:]:
        for stance, score in read_sentence("stance", text[slice(*place)]).items():
            found[stance] = max(found.get(stance, (0, place)), (score, place))
    return found
