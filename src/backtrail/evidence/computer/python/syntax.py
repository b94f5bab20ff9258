"""Parsing Python, including notebook cells and files known only in part."""

import ast
import re
import warnings

from backtrail.evidence.computer.memory import remembered

_SHELL_LINE = re.compile(r"^([ \t]*+)(?:\w++ = )?(?:!|%(?=(?:cd|pip|rm|cat|cp|mv) ))(.+)$", re.M)
_MAGIC_LINE = re.compile(r"^([ \t]*+)%[%a-z].*$", re.MULTILINE)


@remembered(250_000)
def parse(code: str) -> ast.Module | None:
    """The tree is shared, so it must not be changed."""
    return _parse(code)


def _parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, MemoryError):
        return None


def salvage(code: str) -> ast.Module:
    """Each line that is a statement by itself, for code that does not parse as a whole."""
    body = []
    for number, line in enumerate(code.split("\n")):
        line = line.strip()
        if tree := _parse(line + " pass" if line.endswith(":") else line):
            body += ast.increment_lineno(tree, number).body
    return ast.Module(body, [])


def without_magics(cell: str) -> str:
    """A notebook cell as plain Python, line for line."""
    cell = _SHELL_LINE.sub(lambda match: f"{match[1]}get_ipython().system({match[2]!r})", cell)
    return _MAGIC_LINE.sub(r"\1pass", cell)
