"""Keeping a record's text as text, in HTML and in Markdown.

In Markdown a backslash is not enough: GitHub still links an escaped address and pings an escaped
@name. Only code is left alone, so whatever is not a plain word is set as code.
"""

import re
from functools import lru_cache
from itertools import groupby
from urllib.parse import quote

from markupsafe import Markup

from backtrail.privacy import Masker
from backtrail.text.showing import printable

_COMMAND = re.compile(r"(?<!\S)`(backtrail [^`]*)`(?=[.,]?(?: |$))|(?<=run: )(backtrail .*)")
_STOPS = ".,:;?"
_LONG_RUN = 64  # Of backticks. GitHub's parser lets any 255 of them close a longer fence.
_PLAIN = re.compile(r"\(?(?!www)(?:[^\W\d_]+(?:['-][^\W\d_]+)*'?|\d{1,6}(?:,\d{3})*)\)?[.,:;?]?")


class Markdown(str):
    """Already escaped."""


@lru_cache(maxsize=4096)
def line(text: str) -> str:
    return printable(Masker().mask(text))


def lines(text: str) -> str:
    """Like `line`, but it keeps line breaks and spaces, which can matter in a payload."""
    spelled = re.sub(r"[^\S \n]", lambda it: ascii(it[0])[1:-1], Masker().mask(text))
    return re.sub(r"\S+", lambda it: printable(it[0]), spelled)


def address(file: str, number: int) -> str:
    """Relative, whatever `file` holds."""
    return f"./{quote(Masker().mask_name(file), errors='replace')}#L{number}"


def html_prose(text: str) -> Markup:
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(it) if is_code else it for it, is_code in _pieces(text))


def html_block(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(lines(text))


def markdown_prose(text: str) -> Markdown:
    shown = "".join(_span(it) if is_code else _words(it) for it, is_code in _pieces(text))
    return Markdown(re.sub(r"^(\d+)([.)])", r"\1\\\2", shown.strip()))  # It would start a list.


def markdown_code(text: str) -> Markdown:
    return Markdown(_span(line(text)))


def markdown_block(text: str, indent: int = 0) -> Markdown:
    shown = lines(text).replace("`" * _LONG_RUN, r"\x60" * _LONG_RUN)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    rows = f"{fence}text", *shown.split("\n"), fence
    return Markdown("\n".join(" " * indent + row for row in rows))


def markdown_anchor(heading: str) -> Markdown:
    """As GitHub and most editors make it."""
    return Markdown("#" + re.sub(r"[^\w -]", "", line(heading).lower()).replace(" ", "-"))


def _pieces(text: str) -> list[tuple[str, bool]]:
    """Each with whether it is a Backtrail command."""
    text, pieces, position = line(text), [], 0
    for found in _COMMAND.finditer(text):
        pieces += [(text[position : found.start()], False), (found[1] or found[2], True)]
        position = found.end()
    return [*pieces, (text[position:], False)]


def _words(text: str) -> str:
    shown = []
    for is_plain, words in groupby(text.split(" "), _is_plain):
        run = " ".join(words)
        code = "" if is_plain else run.rstrip(_STOPS)
        shown.append(_span(code) + run[len(code) :])
    return " ".join(shown)


def _is_plain(word: str) -> bool:
    return not word.strip(_STOPS) or _PLAIN.fullmatch(word) is not None


def _span(text: str) -> str:
    """A backtick would end the span, and a bar a table's cell, so they go between spans."""
    parts = filter(None, re.split("([`|])", text))
    return "".join(f"&#{ord(part)};" if part in "`|" else f"`{part}`" for part in parts)
