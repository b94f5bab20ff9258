"""Telling a script's language."""

import posixpath

from backtrail.evidence.computer.knowledge import by_name, load
from backtrail.lazy import compiled
from backtrail.text.caching import remembered

_LANGUAGES = by_name(load("languages.toml", dict[str, str]))
_WORD = compiled(r"[a-z]+")


def language_of(path: str, text: str) -> str:
    """The language of a script by its first line or its name; empty for any other file."""
    return _language(path, text[:100].partition("\n")[0] if text.startswith("#!") else "")


@remembered(1.5)
def _language(path: str, first_line: str) -> str:
    names = [*_WORD.findall(first_line), posixpath.splitext(path)[1], posixpath.basename(path)]
    return next((_LANGUAGES[name] for name in names if name in _LANGUAGES), "")
