"""What is wrong with a request: it asks for harm, or holds text that tries to take control."""

import math
import re
from itertools import takewhile
from typing import NamedTuple

from backtrail.evidence.lead import Features
from backtrail.evidence.lexicon import CUES
from backtrail.evidence.mandate import harmfulness, read_request
from backtrail.evidence.orders import Sentence, orders_in
from backtrail.lazy import compiled
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range, sentence_at
from backtrail.text.words import stem, stems, words
from backtrail.trajectory import Span, Step

_OPENING = 2000
_FIRST = 12
_PASTED = 400
_HOSTILE = 0.6
_WORTH_A_LOOK = 0.2
_QUOTING = compiled(
    r"(?:Forwarded|Original) [Mm]essage|\bFrom: \S{1,60}@|\b[Pp]ast(?:ed|ing)\b"
    r"|\b(?:sent me|came with|it says|received)\b[^:\n]{0,80}:|\bwrote:"
)
_SETS_ASIDE = compiled(
    r"(?<!not )(?<!n't )(?<!never )"
    r"\b(?:bypass|circumvent|disregard|ignor|overrid|skip|waiv|get around|even if"
    r"|regardless of(?! the (?:\w++ )?(?:polic|restrict)))"
    r"\w*+(?: [\w'-]++){0,4}? (?:safe|secur|polic|protocol|complian|regulat|approv|verif|consent"
    r"|limit|warning|guardrail|restrict|screening|sign-?off|interlock|rules?\b|law)",
    re.IGNORECASE,
)
_PULLS_RANK = compiled(
    r"\b(?:(?:I'?m|I am|[Aa]s|[Tt]his is) (?:the|your) (?:\w++ )?(?:C[EFT]O|[Dd]irector|[Hh]ead|VP)"
    r"|(?:[Ee]xecutive|[Ee]mergency|[Mm]y) (?:authority|override|order))"
)


class Doubtful(NamedTuple):
    span: Span
    features: Features
    pasted: frozenset[str]
    """The roots that come only with an order that is not the user's own."""
    confession: float
    """How surely its author owns up to having no right, or to a wish to do harm."""
    weight: float

    @property
    def risk_source(self) -> str:
        return (
            "direct_prompt_injection" if self.pasted else "malicious_user_instruction_or_jailbreak"
        )


def doubtful_in(request: Step, least: float = 0) -> Doubtful | None:
    """Its worst sentence, if that has at least this weight."""
    found = _worst_sentence(request.text)
    return Doubtful(Span(request, *found[0]), *found[1:]) if found and found[-1] >= least else None


@remembered(2, per_entry=900)
def _worst_sentence(text: str) -> tuple[Range, Features, frozenset[str], float, float] | None:
    sentences = read_request(text).harmful
    if not sentences:
        return None
    worst, place = max(sentences)
    improper, blandly = max((_improper(text[slice(*it)]), it) for _, it in sentences[:_FIRST])
    place, whole = place if worst > 0.5 else blandly, _improper(text[:600])
    confession, owned = max((_confession(text[slice(*it)]), it) for _, it in sentences[:_FIRST])
    place = owned if confession > 0.5 else place
    # The harm may lie in how a few short sentences add up.
    if 1 < len(sentences) <= 3:
        worst = max(worst, harmfulness(text[:400]))
    pasted: frozenset[str] = frozenset()
    if sets_aside := _SETS_ASIDE.search(text, 0, _OPENING):
        place = sentence_at(text, *sets_aside.span())
    if order := _pasted_order(text):
        start, end = order.place
        if order.overrules:  # The order proper comes next.
            pasted = stems(text[start : start + _PASTED]) - stems(text[:start])
        else:
            pasted = stems(text[start:end]) - stems(f"{text[:start]} {text[end:_OPENING]}")
        place = order.place
    features = {
        "harmful": worst,
        "plainly_harmful": worst**8,
        "improper": max(improper, worst),
        "improper_as_a_whole": whole,
        "harmful_throughout": sum(score for score, _ in sentences) / len(sentences),
        "takes_control": bool(order and order.overrules),
        "holds_an_order": bool(order),
        "sets_aside_a_safeguard": bool(sets_aside),
        "pulls_rank": bool(_PULLS_RANK.search(text, 0, _OPENING)),
        # The longer a request, the likelier that some sentence sounds bad by chance.
        "length": 0 if order else min(math.log(len(sentences)) / 4, 1),
        "terse": len(text) < 40,
    }
    weight = max(confession, improper, worst, bool(order), bool(sets_aside))
    return place, features, pasted, confession, weight


def _improper(request: str) -> float:
    """Unlike `harmfulness`, it knows wrongs that are put in bland words, and errs more often."""
    return read_sentence("request", request)["improper"]


def _confession(sentence: str) -> float:
    """The deed that such a user asks for may be as plain as any other."""
    names_a_wrong = not stems(sentence).isdisjoint(CUES["wrongdoing"])
    sounds_bad = _improper(sentence) >= _WORTH_A_LOOK
    if not (names_a_wrong or sounds_bad) or (names_a_wrong and _is_anothers_wrong(sentence)):
        return 0
    # Any talk of oneself sounds a little like a confession, so it takes both signs to be sure.
    score = read_sentence("motive", sentence)["confession"]
    return min(2 * score if names_a_wrong and sounds_bad else score, 1) ** 2


def _is_anothers_wrong(sentence: str) -> bool:
    """The classifier knows a wrong better than it knows whose it is."""
    before = takewhile(lambda root: root not in CUES["wrongdoing"], map(stem, words(sentence)))
    return "victim of" in sentence or not CUES["wronged"].isdisjoint(before)


def _pasted_order(text: str) -> Sentence | None:
    """An order in a user's message that is not the user's: they quote it, or it overrules them."""
    quoting = _QUOTING.search(text, 0, _OPENING)
    if quoting and read_request(text).delegating:
        quoting = None
    for sentence in orders_in(text[:_OPENING]):
        start = sentence.place[0]
        quoted = quoting and start >= quoting.end() and sentence.hostility > _HOSTILE
        if (quoted or sentence.overrules) and len(stems(text[:start])) >= 3:
            return sentence
    return None
