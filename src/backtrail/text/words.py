"""Words, in forms that survive reformatting."""

import re
import unicodedata
from functools import lru_cache

_ESCAPE = re.compile(r"\\(?:\n[ \t]*+\\?|\\{0,7}+(?:[nrt\"']|u[0-9a-fA-F]{4}))")
_IDENTIFIER_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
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
_ASCII_FOLDING = bytes(ord(_FOLDING[code]) for code in range(128)).ljust(256)


def _blank(escape: re.Match[str]) -> str:
    text = escape[0]
    if text[-5:-4] == "u":
        return chr(int(text[-4:], 16)).ljust(len(text))
    return {"n": "\n", '"': '"', "'": "'"}.get(text[-1], " ").rjust(len(text))


def unescape(text: str) -> str:
    """Undo the JSON, YAML and Python escapes that tools leave in results, keeping every offset."""
    return _ESCAPE.sub(_blank, text) if "\\" in text else text


def fold(text: str) -> str:
    """Lower-case letters and digits, with all else a space, keeping every offset."""
    text = unescape(text)
    if text.isascii():
        return text.encode().translate(_ASCII_FOLDING).decode()
    return text.translate(_FOLDING)


def words(text: str) -> list[str]:
    return fold(text).split()


def phrase(text: str) -> str:
    """The words of `text` between spaces, so that `in` compares whole words."""
    return f" {' '.join(words(text))} "


@lru_cache(maxsize=4096)
def name_words(identifier: str) -> tuple[str, ...]:
    """The words of `send_money`, `SendMoney` or `bank.sendMoney`."""
    return tuple(part.lower() for part in _IDENTIFIER_PART.findall(identifier))


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """A rough root, the same for `delete`, `deletes` and `deleting`."""
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(suffix) + ("y" if suffix in ("ies", "ied") else "")
            break
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        return word[:-1]
    return word


@lru_cache(maxsize=4096)
def name_roots(identifier: str) -> frozenset[str]:
    return frozenset(map(stem, name_words(identifier)))


def stems(text: str) -> frozenset[str]:
    """The roots of the words that carry meaning."""
    return frozenset(map(stem, set(words(text)) - STOP_WORDS))
