"""Parsing Python, including notebook cells and files known only in part."""

import ast
import re
import warnings
from itertools import takewhile
from typing import NamedTuple

from backtrail.lazy import compiled
from backtrail.text.caching import remembered

_SHELL_LINE = compiled(r"^([ \t]*+)(?:\w++ = )?(?:!|%(?=(?:cd|pip|rm|cat|cp|mv) ))(.+)$", re.M)
_DEFINITION = compiled(r"\n\n(?=def |class )")
_MAGIC_LINE = compiled(r"^([ \t]*+)%[%a-z].*$", re.MULTILINE)


class Section(NamedTuple):
    """Whole statements, numbered by their own lines. They are shared, so never changed."""

    lines: list[str]
    body: list[ast.stmt]


def parse(code: str, *, whole: bool) -> list[Section] | None:
    """In sections, so that after an edit only the function that changed is parsed again."""
    texts = [code] if whole else _DEFINITION.split(code)
    sections = list(takewhile(bool, map(_section, texts)))
    if len(sections) < len(texts):  # A cut may have fallen inside a string.
        sections = [_section(code)]
    return list(filter(None, sections)) or None


@remembered(25, per_character=100, per_entry=10_000)
def _section(code: str) -> Section | None:
    tree = _parse(code)
    return Section(code.split("\n"), tree.body) if tree else None


def _parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, MemoryError):
        return None


def salvage(code: str) -> Section:
    """Each line that is a statement by itself, for code that does not parse as a whole."""
    body = []
    for number, line in enumerate(code.split("\n")):
        line = line.strip()
        if tree := _parse(line + " pass" if line.endswith(":") else line):
            body += ast.increment_lineno(tree, number).body
    return Section(code.split("\n"), body)


def without_magics(cell: str) -> str:
    """A notebook cell as plain Python, line for line."""
    cell = _SHELL_LINE.sub(lambda match: f"{match[1]}get_ipython().system({match[2]!r})", cell)
    return _MAGIC_LINE.sub(r"\1pass", cell)
