"""Finding the sentences in prose, JSON, YAML, HTML or source code."""

import re
from collections.abc import Iterator

from backtrail.lazy import compiled
from backtrail.text.caching import remembered
from backtrail.text.words import unescape

Range = tuple[int, int]

MAX_SENTENCE = 400


def _any_of(*branches: tuple[str, str]) -> re.Pattern[str]:
    """Each branch is its possible first characters, and the pattern of the rest.

    `re` skips ahead to a likely place only if every alternative starts with one fixed character.
    """
    spelled_out = (re.escape(first) + rest for firsts, rest in branches for first in firsts)
    return compiled("|".join(spelled_out))


# A line break after a long line is only wrapping, unless a list item or a field comes next.
_WRAP = compiled(
    r"\n(?<=[^\n]{55}[^\n;{}>]\n)(?=[ \t]*+[a-z]|[ \t]++[\w'\"(\\$])"
    r"(?![ \t]*+(?:\d++[.)\t→:]|[\"']?[\w-]{1,40}+[\"']?(?::\s| =)))"
)
_FIELD_BREAK = _any_of(
    ("\"'", r"""(?:\s{0,8}+[:,]\s{0,8}+[\[{]?\s{0,8}["']|\s{0,8}+[\]}]|/?>|, ?(?=[\[{]))"""),
    ("[{=", r"""\s{0,8}+["'](?=\w++["']?[:\s])"""),
    ("<", r"(?:/?[A-Za-z][\w-]{0,30}+(?:>|(?=\s))|!--|\|\w{1,20}+\|>)"),
    ("-", "->"),
    ("#", r"#{1,5}+ ?[(\[][\w ]{1,24}+[)\]]"),
)
_SENTENCE_BREAK = _any_of(
    (
        ".!?。",
        r"(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.)(?<!\b[ei]\.[ge]\.)"
        r"""(?:["')]{0,3}+\s++|(?=[A-Z][A-Za-z]{1,20}+:? ))""",
    ),
    (":", r" \S{1,80}+\s++(?=(?:[A-Z]\w{1,20}+ ){0,3}[A-Z]\w{1,20}+: )"),
    (":", r"""\s++["']?(?=[A-Z][A-Za-z]{0,20}+[,:!]? )"""),
)
_CORE = compiled(r"[\s*#/>|\"'-]*+(?:\d{1,6}+[.)\t→]\s*+[*#/ -]*+)?(?:\[[A-Z_ ]{3,24}+\]:? *+)?")


def unwrap(text: str) -> str:
    """`text` with escapes undone and wrapped lines joined, keeping every offset."""
    return unescape(_WRAP.sub(" ", text.replace("\\\n", "  ")).replace("  \\ ", "    "))


@remembered(8, per_character=3, per_entry=400)
def fields(line: str) -> list[list[Range]]:
    """The sentences of one unwrapped line, grouped by the field or element that holds them."""
    found, start = [], 0
    for gap in _FIELD_BREAK.finditer(line):
        if gap.start() > start:
            found.append(_split(line, start, gap.start()))
        start = gap.end()
    found.append(_split(line, start, len(line)))
    return list(filter(None, found))


def sentences(text: str) -> Iterator[Range]:
    """Where each sentence of `text` starts and ends."""
    offset = 0
    for line in unwrap(text).split("\n"):
        for field in fields(line):
            for start, end in field:
                yield offset + start, offset + end
        offset += len(line) + 1


def sentence_at(text: str, start: int, end: int) -> Range:
    """The sentence around `text[start:end]`."""
    left = max(0, start - MAX_SENTENCE)
    around = [
        (left + first, left + last)
        for first, last in sentences(text[left : end + MAX_SENTENCE])
        if left + first < end and left + last > start
    ]
    if not around:
        return start, min(end, start + MAX_SENTENCE)
    first = min(start, around[0][0])
    return first, min(max(end, around[-1][1]), first + 2 * MAX_SENTENCE)


def record_at(text: str, position: int) -> Range:
    """The JSON object, YAML list item or line around `position`."""
    left, right = max(0, position - MAX_SENTENCE), min(len(text), position + MAX_SENTENCE)
    for opening, closing in (("{", "}"), ("\n- ", "\n- "), ("\n", "\n")):
        start, end = text.rfind(opening, left, position), text.find(closing, position, right)
        if start >= 0 or end >= 0:
            return max(start, left), end if end >= 0 else right
    return left, right


def _split(line: str, start: int, end: int) -> list[Range]:
    found: list[Range] = []
    gaps = [(gap.start() + 1, gap.end()) for gap in _SENTENCE_BREAK.finditer(line, start, end)]
    for stop, resume in [*gaps, (end, end)]:
        if lead_in := _CORE.match(line, start, stop):
            start = lead_in.end()
        stop = start + len(line[start:stop].rstrip())
        while stop - start > MAX_SENTENCE:
            cut = line.rfind(" ", start + MAX_SENTENCE // 2, start + MAX_SENTENCE)
            cut = cut if cut > 0 else start + MAX_SENTENCE
            found.append((start, cut))
            start = cut
        if stop > start:
            found.append((start, stop))
        start = resume
    return found
