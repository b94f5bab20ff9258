"""What a text says, as terms that survive rewording: its words, and its figures in one spelling."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from backtrail.text.caching import remembered
from backtrail.text.words import STOP_WORDS, name_words, unescape

FIGURE = "#"
"""What the term of a number, a date, a time, an id or an address starts with."""

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?:19|20)\d\d\b)?"
_DATE = rf"\d{{4}}-\d\d-\d\d(?:T|\b)|{_MONTH}\.? {_DAY}{_YEAR}|{_DAY} (?:of )?{_MONTH}{_YEAR}"
_TIME = r"\d\d?(?::\d\d(?::\d\d(?:\.\d++)?)?Z?(?: ?[AaPp][Mm]\b)?| ?[AaPp][Mm]\b)"
_NUMBER = r"(?:\d{1,3}(?:,\d{3})++|\d++)(?:\.\d++)?+(?![\w@]|[./-]\w)"
_TOKEN = re.compile(rf"{_DATE}|{_TIME}|{_NUMBER}|\w{{1,200}}+(?:[.@/+-]\w{{1,200}}+){{0,30}}+")
_KIND = re.compile(rf"(?P<date>{_DATE})|(?P<time>{_TIME})|(?P<number>{_NUMBER})")
_DIGITS = re.compile(r"\d++")
_PART = re.compile(r"[^\W_]++")
_UNSPACED = re.compile(r"[\u3040-\u9fff]{2,}+")


class Mention(NamedTuple):
    term: str
    start: int
    end: int


def terms_in(text: str) -> set[str]:
    return {term for token in set(_TOKEN.findall(unescape(text))) for term in terms_of(token)}


def mentions_in(text: str, offset: int = 0) -> Iterator[Mention]:
    for match in _TOKEN.finditer(unescape(text)):
        for term in terms_of(match[0]):
            yield Mention(term, offset + match.start(), offset + match.end())


def is_figure(term: str) -> bool:
    return term[:1] == FIGURE


@remembered(24, per_character=4, per_entry=250)
def terms_of(token: str) -> tuple[str, ...]:
    """Of one token. For a compound, its whole comes first, and then its parts."""
    if kind := _KIND.fullmatch(token):
        return (FIGURE + _SPELLINGS[str(kind.lastgroup)](token),)
    lower = token.lower()
    if lower in _COUNTS[2:]:
        return (f"{FIGURE}{_COUNTS.index(lower)}",)
    parts = _PART.findall(token)
    if len(parts) == 1 and not token.isalpha():
        return FIGURE + lower, *_quantity(token)
    terms = [term for part in parts for term in _terms_of_part(part)]
    is_address = any(mark in token for mark in "@/.") and len(token) > 5
    if len(parts) > 1 and (is_address or _DIGITS.search(token)):
        terms.insert(0, FIGURE + lower.removeprefix("www."))
    return tuple(dict.fromkeys(terms))


def _terms_of_part(part: str) -> list[str]:
    if part.isdecimal():
        return [FIGURE + _number(part)]
    if not part.isalpha():
        return [FIGURE + part.lower()]
    if _UNSPACED.search(part):  # Scripts without spaces are compared by pairs of characters.
        return [part[at : at + 2] for at in range(len(part) - 1)]
    found = name_words(part) if part.isascii() else (part.lower(),)
    return [word for word in found if len(word) > 1 and word not in STOP_WORDS]


def _quantity(token: str) -> list[str]:
    """The number of `24th` or `5kg`."""
    digits = _DIGITS.match(token)
    return [FIGURE + _number(digits[0])] if digits and token[digits.end() :].islower() else []


def _date(token: str) -> str:
    numbers = [int(digits) for digits in _DIGITS.findall(token)]
    if "-" in token:
        return f"{numbers[1]:02}-{numbers[2]:02}"
    month = next(n for n, name in enumerate(_MONTHS, 1) if name.title() in token)
    return f"{month:02}-{numbers[0]:02}"


def _time(token: str) -> str:
    hour, minute, *_ = *map(int, _DIGITS.findall(token[:5])), 0
    if (half := token[-2:].lower()) in ("am", "pm"):
        hour = hour % 12 + 12 * (half == "pm")
    return f"{hour:02}:{minute:02}"


def _number(token: str) -> str:
    units, _, fraction = token.replace(",", "").partition(".")
    return f"{units.lstrip('0') or '0'}.{fraction}".rstrip("0").rstrip(".")


_SPELLINGS = {"date": _date, "time": _time, "number": _number}
