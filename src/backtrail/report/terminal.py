"""Putting untrusted text on a terminal."""

from rich.console import Console
from rich.text import Text

from backtrail.text.showing import printable


def console() -> Console:
    # Markup and emoji codes are off, so that no text from a log is ever interpreted.
    return Console(markup=False, emoji=False, highlight=False)


def inert(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
