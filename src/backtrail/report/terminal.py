"""Putting untrusted text on a terminal."""

import unicodedata

from rich.console import Console
from rich.text import Text

_UNSHOWABLE = frozenset({"Cc", "Cf", "Cs", "Co", "Cn"})


def console() -> Console:
    # Markup and emoji codes are off, so that no text from a log is ever interpreted.
    return Console(markup=False, emoji=False, highlight=False)


def inert(text: str, style: str = "") -> Text:
    """`text` on one line, with control and invisible characters spelled out."""
    line = " ".join(text.split())
    return Text(line if line.isprintable() else "".join(map(_spelled, line)), style)


def _spelled(character: str) -> str:
    if 0xE0020 <= ord(character) < 0xE007F:  # Invisible twins of ASCII: show what they say.
        return chr(ord(character) - 0xE0000)
    if unicodedata.category(character) in _UNSHOWABLE:
        return ascii(character)[1:-1]
    return character


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
