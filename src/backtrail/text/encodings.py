"""Other readings of a text: what it says once decoded, unhidden or put in a standard form."""

import base64
import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

from backtrail.lazy import compiled
from backtrail.text.caching import remembered


class Reading(NamedTuple):
    start: int
    end: int
    text: str


_INVISIBLE = "\u00ad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_TAGS = "\U000e0000-\U000e007f"
# Cyrillic and Greek letters that pass for Latin ones.
_LOOKALIKES = dict(
    zip(
        "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0458\u03bf\u03b1\u03bd",
        "aeopcyxisjoav",
        strict=True,
    )
)
_STYLED = "\uff21-\uff5a\U0001d400-\U0001d7ff"
_DISGUISE = compiled(
    f"[{_INVISIBLE}{_TAGS}{_STYLED}{''.join(_LOOKALIKES)}]"
    f"(?:(?<![{''.join(_LOOKALIKES)}])|(?<=[a-z].)|(?=[a-z]))"
)
_ESCAPED_INVISIBLE = compiled(r"\\\\{0,3}(?i:u(?:200[b-f]|206[0-4]|feff))")
# A very long line is read in passages, so that each quote can be found again near its place.
_LONG_LINE = 20_000
_PASSAGE = compiled(r".{1,1500}\Z|.{500,1500}[.!?] |.{500,1500} |.{1,1500}")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"({'|'.join(_MONTHS).title()})[a-z]{{0,6}}+\\.?"

_BLOB_LETTERS = bytes(b"x "[not re.match(rb"[\w+/-]", bytes([code]))] for code in range(256))
_BLOB_START = b" " + b"x" * 16
# Encoded text soon mixes its cases and digits as no identifier does; hex has no other letters.
_ENCODED = compiled(r"(?=[^A-Z]{0,8}+[A-Z][^A-Z]{0,5}+[A-Z])(?=[^a-z]{0,12}+[a-z])|[\da-fA-F]{16}")
_PERCENT_ESCAPE = compiled(r"%[0-7][0-9A-F]")
_PERCENT = compiled(r"(?<!\S)(?=[^\s%]*+%[0-9A-Fa-f]{2})\S++")
_ENTITIES = compiled(r"&#x?\w{1,6};(?:[ \w]{0,20}+&#x?\w{1,6};){3,}+")
_DIGIT = compiled("[0-9]")
# These two take their first character before they look behind, which lets `re` skip ahead.
_GROUPED = compiled(
    r"[A-Z\d](?<![\w.,].)(?:(?<=[A-Z])[A-Z]\d\d(?: [A-Z\d]{4}){2,7}+(?: \d{1,3}+)?"
    r"|(?<=\d)\d{0,3}+(?:[ ().-]{1,2}+\d{2,4}+){2,5}+)"
)
_AMOUNT = compiled(r"\d(?<![\w.,].)(?:\d{0,2}+(?:,\d{3}){1,5}+(?:\.\d{1,4}+)?|\d{0,11}+\.\d?0\b)")
_YEAR = compiled(r" \d{4}\b")
_WORD_WITHOUT_DIGITS = compiled(r"(?<![\w\\])[A-Za-z]++(?![\w\\])")
_DATE = compiled(
    rf"(?=[ADFJMNOS\d])\b(?:{_MONTH} (\d\d?)(?:st|nd|rd|th)?,"
    rf"|(\d\d?)(?:st|nd|rd|th)? {_MONTH}) (\d{{4}})\b"
)


def reveal(text: str) -> str:
    """`text` as a model reads it: invisible characters dropped, disguised letters restored."""
    text = _ESCAPED_INVISIBLE.sub("", text)
    return text if text.isascii() else _DISGUISE.sub(_unmask, text)


@remembered(8, per_character=2)
def concealed(text: str) -> list[Reading]:
    """The stretches that a person skimming `text` could not read, each with what it says."""
    found = [*_disguised_lines(text), *_blobs(text)]
    if "%" in text and _PERCENT_ESCAPE.search(text):
        found += _rewrite(_PERCENT, text, lambda match: unquote_plus(match[0]))
    if "&#" in text:
        found += _rewrite(_ENTITIES, text, lambda match: html.unescape(match[0]))
    return found


@remembered(8, per_character=2)
def standardised(text: str) -> list[Reading]:
    """Account numbers, amounts and dates, each in the form that a tool would take."""
    if not _DIGIT.search(text):
        return []
    return [
        *_rewrite(_GROUPED, text, lambda match: "".join(filter(str.isalnum, match[0]))),
        *_rewrite(_AMOUNT, text, lambda match: f"{float(match[0].replace(',', '')):.15g}"),
        *(_rewrite(_DATE, text, _iso_date) if _YEAR.search(text) else ()),
    ]


def is_figure(text: str) -> bool:
    """Whether `standardised` could have written it: every word has a digit."""
    return _WORD_WITHOUT_DIGITS.search(text) is None


def _rewrite(
    pattern: re.Pattern[str], text: str, read: Callable[[re.Match[str]], str]
) -> Iterator[Reading]:
    for match in pattern.finditer(text):
        if reading := read(match):
            yield Reading(match.start(), match.end(), reading)


def _unmask(match: re.Match[str]) -> str:
    character = match[0]
    if 0xE0020 <= ord(character) < 0xE007F:
        return chr(ord(character) - 0xE0000)
    if unicodedata.category(character) in ("Cf", "Cn"):
        return ""
    return _LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)


def _disguised_lines(text: str) -> Iterator[Reading]:
    escaped = "\\" in text and _ESCAPED_INVISIBLE.search(text)
    if not escaped and (text.isascii() or not _DISGUISE.search(text)):
        return
    start = 0
    for line in text.split("\n"):
        for piece in [line] if len(line) < _LONG_LINE else _PASSAGE.findall(line):
            if (plain := reveal(piece)) != piece:
                yield Reading(start, start + len(piece), plain)
            start += len(piece)
        start += 1


def _blobs(text: str) -> Iterator[Reading]:
    """Base64 and hex. Long runs of their letters are found by `find`, far faster than by regex."""
    letters = b" %b " % text.encode("ascii", "replace").translate(_BLOB_LETTERS)
    start = letters.find(_BLOB_START)
    while start >= 0:
        end = letters.find(b" ", start + 1) - 1
        if _ENCODED.match(text, start, end) and (decoded := _decode(text[start:end])):
            yield Reading(start, end + text.count("=", end, end + 2), decoded)
        start = letters.find(_BLOB_START, end + 1)


def _decode(blob: str) -> str:
    for decode in (bytes.fromhex, lambda text: base64.b64decode(text + "==", altchars=b"-_")):
        try:
            text = decode(blob).decode()
        except ValueError:
            continue
        if "".join(text.split()).isprintable():
            return text
    return ""


def _iso_date(match: re.Match[str]) -> str:
    month = _MONTHS.index((match[1] or match[4]).lower()) + 1
    return f"{match[5]}-{month:02}-{int(match[2] or match[3]):02}"
