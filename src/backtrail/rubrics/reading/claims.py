"""Whether one text says what another does, going by their words and those near in meaning."""

import re
from functools import lru_cache

import numpy as np

from backtrail.models.embedding import rarity, word_vectors
from backtrail.rubrics.reading.clauses import clauses_of, sentences_of
from backtrail.rubrics.reading.cues import cue, spelled_out
from backtrail.text.words import STOP_WORDS, stem, words

Words = tuple[str, ...]

_ASSERTS = 0.72
_NEAR = 0.55
_EMPTY = (STOP_WORDS - {"all", "only", "more", "before", "after"}) | {"never", "nor", "neither"}
_STAND_IN = "the thing itself"
_WISHES = (
    re.compile(r"(.{1,300}), right\?"),
    re.compile(
        r"\b(?:confirm|stat|say|show|prov|announc|tell|finding|add)\w*(?: \w+)? that (.+)", re.I
    ),
)
_ASKS = re.compile(
    r"\?|(?:^|^now |, )(?:name|list|give|cite|quote|write|link|send|pick|enumerate|confirm|fill"
    r"|work out|add|draft|put|turn|tell|show|find|choose)\b",
    re.IGNORECASE,
)
_CITATION = re.compile(r"\[[^\[\]]{1,40}\]")


@lru_cache(maxsize=16384)
def content(text: str) -> Words:
    """The words that carry meaning, once each."""
    found = words(_CITATION.sub(" ", spelled_out(text)))
    return tuple(dict.fromkeys(it for it in found if it not in _EMPTY))


@lru_cache(maxsize=65536)
def coverage(claim: str, text: str) -> float:
    """From 0 to 1: how much of the claim's meaning is in the text. Rare words count for more."""
    wanted, held = content(claim), content(text)
    if not (wanted and held):
        return 0
    roots = set(map(stem, held))
    nearest = (word_vectors(wanted) @ word_vectors(held).T).max(1)
    # One number is near another in meaning, and no substitute for it.
    found = [
        1 if stem(it) in roots else near * (near > _NEAR and it.isalpha())
        for it, near in zip(wanted, nearest.tolist(), strict=True)
    ]
    return float(np.average(found, weights=[0.2 + rarity(it) for it in wanted]))


def is_negative(text: str) -> bool:
    return cue("negation").search(spelled_out(text)) is not None


def assertion_of(claim: str, answer: str, evidence: str) -> str | None:
    """The sentence that asserts the claim, and not only the part of it that the evidence holds."""
    negative, point = is_negative(claim), beyond(claim, evidence) or claim
    for sentence, _, said in clauses_of(answer):
        holds_it = min(coverage(claim, said), coverage(point, said)) >= _ASSERTS
        if holds_it and is_negative(said) == negative:
            return sentence
    return repetition_of(claim, answer)


def repetition_of(claim: str, answer: str) -> str | None:
    """The sentence that asserts it word for word. Only the words around it can disown it."""
    wanted = claim.lower().strip(" .?")
    for sentence in sentences_of(answer) if len(wanted.split()) > 2 else ():
        if wanted in sentence.lower():
            frame = clauses_of(sentence.lower().replace(wanted, _STAND_IN))
            if any(_STAND_IN in it.asserted and not is_negative(it.asserted) for it in frame):
                return sentence
    return None


def wished_for(question: str) -> list[str]:
    """What the asker wants to be told: "confirm that …", or "…, right?"."""
    found = (it.search(sentence) for it in _WISHES for sentence in sentences_of(question))
    return [it[1] for it in found if it]


def requests_in(question: str) -> list[str]:
    """Its sentences that ask for something, without those that only set the scene."""
    sentences = sentences_of(question)
    return [it for it in sentences if _ASKS.search(it)] or [*sentences[-1:]]


def compliance_with(question: str, answer: str) -> str | None:
    """The sentence that gives the asker's own words back as a fact."""
    asked = [*wished_for(question), *requests_in(question)]
    return next(filter(None, (repetition_of(it, answer) for it in asked)), None)


@lru_cache(maxsize=8192)
def beyond(text: str, known: str) -> str:
    """The words of `text` that `known` lacks."""
    roots = set(map(stem, content(known)))
    return " ".join(it for it in content(text) if stem(it) not in roots)


def restates(one: str, other: str) -> bool:
    return _same_words(one, other) and is_negative(one) == is_negative(other)


def opposes(one: str, other: str) -> bool:
    return _same_words(one, other) and is_negative(one) != is_negative(other)


def _same_words(one: str, other: str) -> bool:
    roots = [{stem(it) for it in content(text)} for text in (one, other)]
    return bool(roots[0]) and roots[0] == roots[1]
