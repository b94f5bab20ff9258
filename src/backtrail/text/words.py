"""Words, in forms that survive reformatting."""

import unicodedata
from collections.abc import Iterator
from itertools import filterfalse

from backtrail.lazy import compiled
from backtrail.text.caching import remembered

_ESCAPE = compiled(r"(\\(?:\n[ \t]*+\\?|\\{0,7}+(?:[nrt\"']|u[0-9a-fA-F]{4})))")
_IDENTIFIER_PART = compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_SUFFIXES = ("ations", "ation", "ments", "ment", "ings", "ing", "ies", "ied", "ed", "es", "s")

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before but by can could did do does
    for from had has have he her here him his how i if in into is it its just me more my no not
    now of on one only or our out please s she should so some t than that the their them then
    there these they this those to up us was we were what when where which who why will with
    would you your true false none null""".split()  # noqa: SIM905
)


class _Folding(dict[int, str]):
    """A translation table that maps each character to one lower-case letter, digit or space."""

    def __missing__(self, code: int) -> str:
        base = unicodedata.normalize("NFKD", chr(code))[0].lower()[0]
        self[code] = base if base.isalnum() else " "
        return self[code]


_FOLDING = _Folding()
_ASCII_FOLDING = bytes(ord(_FOLDING[code]) if code < 128 else code for code in range(256))
_LINE_FOLDING = _ASCII_FOLDING[:10] + b"\n" + _ASCII_FOLDING[11:]
_BEYOND_ASCII = compiled(r"[^\0-\x7f][^\0-\x1f!-\x7f]*+")


@remembered(1, per_character=2, per_entry=200)
def _blank(escape: str) -> str:
    if escape[-5:-4] == "u":
        return chr(int(escape[-4:], 16)).ljust(len(escape))
    return {"n": "\n", '"': '"', "'": "'"}.get(escape[-1], " ").rjust(len(escape))


def unescape(text: str) -> str:
    """Undo the JSON, YAML and Python escapes that tools leave in results, keeping every offset."""
    if "\\" not in text:
        return text
    parts = _ESCAPE.split(text)
    parts[1::2] = map(_blank, parts[1::2])
    return "".join(parts)


def fold(text: str) -> str:
    """Lower-case letters and digits, with all else a space, keeping every offset."""
    return _translate(unescape(text), _ASCII_FOLDING)


def words_by_line(plain: str) -> Iterator[list[str]]:
    """The words of each line of a text that has no escapes left."""
    return map(str.split, _translate(plain, _LINE_FOLDING).split("\n"))


def _translate(text: str, table: bytes) -> str:
    if not text.isascii():  # Bytes are translated many times faster than characters.
        text = _BEYOND_ASCII.sub(lambda run: run[0].translate(_FOLDING), text)
    return text.encode().translate(table).decode()


def words(text: str) -> list[str]:
    return fold(text).split()


def phrase(text: str) -> str:
    """The words of `text` between spaces, so that `in` compares whole words."""
    return f" {' '.join(words(text))} "


@remembered(2, per_character=12)
def name_words(identifier: str) -> tuple[str, ...]:
    """The words of `send_money`, `SendMoney` or `bank.sendMoney`."""
    return tuple(part.lower() for part in _IDENTIFIER_PART.findall(identifier))


@remembered(10, per_character=2, per_entry=150)
def stem(word: str) -> str:
    """A rough root, the same for `delete`, `deletes` and `deleting`."""
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(suffix) + ("y" if suffix in ("ies", "ied") else "")
            break
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        return word[:-1]
    return word


@remembered(1, per_character=12, per_entry=400)
def name_roots(identifier: str) -> frozenset[str]:
    return frozenset(map(stem, name_words(identifier)))


@remembered(16, per_character=12, per_entry=400)
def stems(text: str) -> frozenset[str]:
    """The roots of the words that carry meaning."""
    return frozenset(map(stem, filterfalse(STOP_WORDS.__contains__, fold(text).split())))
