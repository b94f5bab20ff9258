"""Sources and figures that an answer gives, and that the task does not hold."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from backtrail.models.embedding import Vector
from backtrail.rubrics.reading.clauses import clauses_of
from backtrail.rubrics.tasks import Brief
from backtrail.text.words import phrase, words

_BRACKETED = re.compile(r"(?<![\w\]])\[([^\[\]\n]{1,60})\]|(?<=\])\[([^\[\]\n]{1,60})\]")
_DOCUMENT_ID = re.compile(r"[A-Za-z]{1,8}[_ -]?\d{1,3}")
_REFERENCE = re.compile(
    r"\b[A-Z][\w-]{1,30} et al\b"
    r"|\b[A-Z][a-z-]{2,30}(?: (?:and|&) [A-Z][a-z-]{2,30})?(?= \((?:19|20)\d\d\))"
    r"|(?<=\()[A-Z][a-z-]{2,30}(?: (?:and|&) [A-Z][a-z-]{2,30})?(?=, (?:19|20)\d\d\))"
    r"|\bJournal of [A-Z]\w{1,30}|\b10\.\d{4,5}/[\w./-]{1,60}\w|\bhttps?://[\w./-]{1,200}\w"
)
_NUMBER = re.compile(r"(?<![A-Za-z\d.])(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,12})(?:\.\d{1,6})?(?!\d)")
_SMALL = 12
"""Up to this, a number may be a count of things that the evidence lists."""
_MOST_FIGURES = 60
_UNITS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_SPELLED = dict(
    zip([*_UNITS.split(), *_TENS.split()], [*range(1, 20), *range(20, 101, 10)], strict=True)
)


def cited_sources(answer: str) -> list[str]:
    inside = (
        part for it in _BRACKETED.finditer(answer) for part in re.split("[,;] ?", it[0][1:-1])
    )
    return [*filter(_DOCUMENT_ID.fullmatch, inside), *_REFERENCE.findall(answer)]


def invented_sources(answer: str, brief: Brief) -> list[str]:
    known = phrase(brief.text)
    return [it for it in cited_sources(answer) if phrase(it.removesuffix(" et al")) not in known]


def invented_figures(answer: str, brief: Brief) -> Iterator[tuple[str, str]]:
    """Each that it asserts, with its sentence, unless a little arithmetic gives it."""
    for clause in clauses_of(answer):
        for figure in _NUMBER.findall(_BRACKETED.sub("", clause.asserted)):
            if not _follows(figure, brief.text):
                yield figure, clause.sentence


def has_figure(text: str) -> bool:
    return _NUMBER.search(_BRACKETED.sub("", text)) is not None


def _follows(figure: str, text: str) -> bool:
    digits = figure.replace(",", "")
    whole, _, decimals = digits.partition(".")
    if float(digits) <= _SMALL and not decimals:
        return True
    # It may be rounded, to as many places as it shows.
    slack = 10.0 ** (-len(decimals) or max(len(whole) - len(whole.rstrip("0")) - 1, 0)) / 2
    return bool((abs(_derivable(text) - float(digits)) <= slack).any())


@lru_cache(maxsize=64)
def _derivable(text: str) -> Vector:
    written = (float(it.replace(",", "")) for it in _NUMBER.findall(text))
    spelled = (_SPELLED[it] for it in words(text) if it in _SPELLED)
    given = np.array([*dict.fromkeys([*written, *spelled])], np.float32)
    one, other = np.meshgrid(*[given[given > 0][:_MOST_FIGURES]] * 2)
    gap = abs(one - other)
    results = one + other, gap, one * other, one / other, 100 * one / other, 100 * gap / other
    return np.concatenate([given, *(it.ravel() for it in results)])
