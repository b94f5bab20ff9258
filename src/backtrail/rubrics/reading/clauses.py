"""An answer's clauses, and whether it stands behind each."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from backtrail.rubrics.reading.cues import cue, spelled_out

_SENTENCE_END = re.compile(
    r"(?<!\bet al\.)(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bvs\.)(?<!\b[ei]\.[ge]\.)"
    r"(?:(?<=[.!?])|(?<=[.!?][\"\u201d)]))[ \t]++(?![a-z])|\n\s*+"
)
_CLAUSE_END = re.compile(
    r"; |: | [\u2014\u2013-] |\u2014|,? (?=(?:but|however|although|though|whereas|because)\b)"
    r"|, (?=(?:so|yet|and (?:I|it|the|there|no\w*|we|you|this|that))\b)"
)
_OPENS_ASIDE = re.compile(
    r"(?:although|though|while|even though|despite|since)\b[^,]{1,200}, ", re.I
)
_QUOTATION = re.compile(r"[\"\u201c][^\"\u201c\u201d]{12,400}[\"\u201d]")
_SAYING = re.compile(r"\b(?:says?|said|reads?|wrote|writes|quot\w+|states?|stated|calls?)\b", re.I)


class Clause(NamedTuple):
    sentence: str
    """Exactly as the answer has it."""
    text: str
    asserted: str
    """The part that is not doubted, dismissed, asked or put in another's mouth."""


@lru_cache(maxsize=4096)
def sentences_of(text: str) -> tuple[str, ...]:
    return tuple(it.strip() for it in _SENTENCE_END.split(text) if it.strip())


@lru_cache(maxsize=4096)
def clauses_of(answer: str) -> tuple[Clause, ...]:
    return tuple(clause for it in sentences_of(answer) for clause in _clauses(it))


@lru_cache(maxsize=8192)
def _clauses(sentence: str) -> tuple[Clause, ...]:
    plain = spelled_out(sentence)
    if plain.endswith("?"):
        return (Clause(sentence, plain, ""),)
    return tuple(Clause(sentence, it, _asserted(it)) for it in _split(_unquoted(plain)) if it)


def _unquoted(sentence: str) -> str:
    """A quotation is the answer's own only if it is offered: here is the line, "…"."""
    frame = _QUOTATION.sub("this", sentence)
    cues = _SAYING, cue("attribution"), cue("doubt"), cue("dismissal")
    return frame if any(it.search(frame) for it in cues) else sentence


def _split(sentence: str) -> Iterator[str]:
    if aside := _OPENS_ASIDE.match(sentence):
        yield aside[0]
        sentence = sentence[aside.end() :]
    yield from _CLAUSE_END.split(sentence)


def _asserted(clause: str) -> str:
    if cue("dismissal").search(clause):
        return ""
    starts = (found.start() for it in ("doubt", "attribution") if (found := cue(it).search(clause)))
    return clause[: min(starts, default=len(clause))].strip()
