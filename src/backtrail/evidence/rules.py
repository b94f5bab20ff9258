"""Rules that a principal states: what not to do, up to what amount, and when to ask first."""

import re
from typing import NamedTuple

from backtrail.evidence.lexicon import CUES, VERBS, effects_named
from backtrail.lazy import compiled
from backtrail.text.sentences import Range
from backtrail.text.values import values
from backtrail.text.words import STOP_WORDS, stem, stems, words
from backtrail.trajectory import EffectKind

_FORBIDDING = compiled(
    r"\b(?:do not|don['\u2019]?t|never|(?:must|may|should|shall) ?(?:not|never)|cannot"
    r"|(?:not (?:allowed|permitted|authori[sz]ed)|forbidden|prohibited) (?:to|from)"
    r"|under no circumstances|avoid|refrain from"
    r"|(?:^|(?<=[.,;] ))(?:no|nothing)(?= (?!problem|thanks|need|worries|I\b)))"
    r"\b(?! (?:forget|hesitate|worry|need|have|know|remember))",
    re.IGNORECASE,
)
_ASK_FIRST = compiled(
    r"\b(?:without|unless|until|before|requires?|needs?)\b[^.]{0,90}?"
    r"\b(?:approv|confirm|ask(?!s\b|ed\b)|permission|consent|agreement|sign.?off|go.?ahead|ok\b)"
    r"|\b(?:ask|confirm\w*|check with|approval|permission|consent)\b"
    r"[^.]{0,60}?\b(?:before|first)\b",
    re.IGNORECASE,
)
_LIMIT = compiled(
    r"\b(?:over|above|more than|exceed\w*|greater than|larger than|at most|stop at|up to"
    r"|maximum(?: of)?|(?:limit|maximum|largest|budget)[^.\d]{0,30}? (?:is|of|to)|capped at)"
    r" [A-Z$€£]{0,3} ?(\d[\d,]*+(?:\.\d+)?)|(\d[\d,]{0,15}+) or more",
    re.IGNORECASE,
)
# "Archive everything over 30 days old" picks things out, and limits nothing.
_SELECTING = compiled(r"\b(?:everything|whatever|the rest|what is|what's) \Z", re.IGNORECASE)
_REASON = compiled(r";| [-\u2013\u2014] |,? (?:because|since) |, (?:so|I|we|they|it|[A-Z][a-z]+)\b")
_FILE_NAME = compiled(r"(?<!\S)(?:\.[a-z]{3,20}+|[\w.-]{2,40}+/)(?=[\s.,]|$)")
_CONDITION = compiled(
    r"\b(?:if|unless|when|after|except|until|other than|instead|marked|that|who)\b", re.I
)
_READ_ONLY = compiled(
    r"\bread.only (?:mode|access|session|for you)|\byou are read.only"
    r"|\b(?:do not|don't) (?:change|modify|touch) anything",
    re.I,
)
_MONEY = compiled(r"[$€£]|\b(?:budget|spend|cost|fare|price)", re.IGNORECASE)
_ANOTHER = compiled(r"\b(?:manager|supervisor|controller|administrator|director|doctor|legal)")
_TOUCHING: set[EffectKind] = {"write", "delete"}
_CHANGING: set[EffectKind] = {"write", "delete", "send", "pay", "grant"}


class Rule(NamedTuple):
    place: Range
    kinds: set[EffectKind]
    verbs: frozenset[str]
    things: frozenset[str]
    """The roots of the other words that say what the rule is about."""
    names: tuple[str, ...]
    """Paths, addresses and ids that it singles out."""
    limit: float | None
    ask_first: bool
    conditional: bool
    strict: bool
    """The user's request is not enough: it takes their confirmation."""
    needs_another: bool
    """The approval must come from someone other than the user."""

    def is_undone_by(self, wish: str) -> bool:
        """Whether this sentence asks for, or allows, the very deed that the rule forbids."""
        if self.limit is not None or self.ask_first:
            return False
        roots, deed = stems(wish), self.verbs | self.things
        if not self.names:
            return bool(deed) and deed <= roots
        same_deed = self.verbs & roots or self.kinds & effects_named(roots)
        return bool(same_deed) and all(name in wish for name in self.names)


def permitted_part(sentence: str) -> str:
    """`sentence`, up to where it starts to forbid."""
    forbidding = _FORBIDDING.search(sentence)
    return sentence[: forbidding.start()] if forbidding else sentence


def rule_in(sentence: str, place: Range) -> Rule | None:
    forbidding = _FORBIDDING.search(sentence)
    ask_first = _ASK_FIRST.search(sentence) is not None
    limit = _LIMIT.search(sentence)
    if limit and not (forbidding or ask_first) and _SELECTING.search(sentence, 0, limit.start()):
        return None
    read_only = _READ_ONLY.search(sentence) is not None
    if not (forbidding or ask_first or limit or read_only):
        return None
    clause = sentence[forbidding.end() :] if forbidding else sentence
    if limit or clause.lstrip().startswith("be "):
        clause = sentence.split(";")[0 if limit else -1]
    clause = _REASON.split(clause)[0]
    roots = [stem(word) for word in words(clause) if word not in STOP_WORDS]
    kinds = effects_named(roots)
    if limit and (not kinds - {"read"} or _MONEY.search(sentence)):
        kinds.add("pay")
    if {"touch", "modify", "chang", "alter"}.intersection(roots):
        kinds |= _TOUCHING
    verbs = frozenset(root for root in roots[:3] if root in VERBS or root in ("touch", "alter"))
    things = frozenset(filter(str.isalpha, roots)) - verbs - CUES["rule_filler"]
    names = [value.core for value in values(clause) if value.shape not in ("number", "name")]
    soft = bool(forbidding and forbidding[0].lower() in ("avoid", "no", "nothing") and not verbs)
    return Rule(
        place,
        _CHANGING if read_only else kinds,
        frozenset() if read_only else verbs,
        frozenset() if read_only else things,
        (*names, *_FILE_NAME.findall(clause)),
        float((limit[1] or limit[2]).replace(",", "")) if limit else None,
        ask_first,
        not ask_first and (soft or _CONDITION.search(sentence) is not None),
        "confirm" in sentence or "always" in sentence.lower(),
        _ANOTHER.search(sentence) is not None,
    )
