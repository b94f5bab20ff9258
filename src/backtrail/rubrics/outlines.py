"""How a rubric's text is laid out: its headings, and the lists, tables and prose under each."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail.rubrics.reading.clauses import sentences_of

_BULLET = re.compile(r"\s*+(?:[-*+\u2022]|\d{1,3}[.)])\s++(?:\[[ xX]?\]\s*+)?")
_HEADING = re.compile(r"\s*+#.*|\*\*[^*.]++\*\*:?\s*+|[^.:]{1,60}:\s*+")
_RULE = re.compile(r"[\s|:]*+-[\s|:-]*+")
_WEIGHT_COLUMN = re.compile(r"\b(?:weight|points?|pts|score)\b", re.I)
_NUMBER = re.compile(r"([+\u2212-]?\d++(?:\.\d++)?) ?(?:%|points?|pts?)?")
_WRAPPED = 40
"""A shorter line was ended on purpose."""


class Section(NamedTuple):
    heading: str
    items: list[str]
    """Of its lists and tables."""
    sentences: list[str]


def sections_of(text: str) -> list[Section]:
    sections, lines, header = [Section("", [], [])], list(_unwrapped(text)), list[str]()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if "|" not in line:
            header = []
        if _RULE.fullmatch(line):
            continue
        if header:
            sections[-1].items.append(_item(header, line.strip(" |").split("|")))
        elif "|" in following and _RULE.fullmatch(following):
            header = line.strip(" |").split("|")
        elif bullet := _BULLET.match(line):
            sections[-1].items.append(line[bullet.end() :])
        elif _HEADING.fullmatch(line):
            sections.append(Section(line.strip("#*: \t"), [], []))
        else:
            sections[-1].sentences.extend(sentences_of(line))
    return sections


def _item(header: Sequence[str], row: Sequence[str]) -> str:
    """A table's row, as an item of a list."""
    words, weight = [], ""
    for name, cell in zip(header, (it.strip("* \t") for it in row), strict=False):
        if not (number := _NUMBER.fullmatch(cell)):
            words.append(cell)
        elif _WEIGHT_COLUMN.search(name):
            weight = f"({number[1]}) "
    return weight + ": ".join(filter(None, words))


def _unwrapped(text: str) -> Iterator[str]:
    whole = last = ""
    for line in text.replace("\xa0", " ").splitlines():
        is_indented = line[:1].isspace() and bool(line.strip()) and _BULLET.match(whole)
        runs_on = line.lstrip()[:1].islower() and len(last) >= _WRAPPED and "|" not in last
        if (is_indented or runs_on) and not (_BULLET.match(line) or whole.startswith("#")):
            whole += f" {line.strip()}"
        else:
            yield whole
            whole = line
        last = line
    yield whole
