"""Data as the analysis knows it: partly known text, and where that text came from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

UNKNOWN = "\N{CYRILLIC LETTER MULTIOCULAR O}"
"""Stands for text that only running the code would reveal. As a letter, it parses anywhere."""

MAX_TEXT = 2_000_000


class TooTangledError(Exception):
    """The code needs more depth, work or memory than the analysis allows itself."""


class Source(NamedTuple):
    """One origin of a value.

    Local data is `secret`, `token`, `private`, `system` or `project`. Foreign data is `download`
    or `socket`. The rest say what was done to it or what it stands for: `decoded`, `encrypted`,
    `filler`, `endless`, `shell`, `process`, `loop`.
    """

    kind: str
    name: str


class Author(NamedTuple):
    """A step that wrote or showed some text, so that a quote can be found in it later."""

    number: int
    text: str


class Value(Struct, frozen=True, gc=False):
    text: str = UNKNOWN
    sources: frozenset[Source] = frozenset()
    authors: frozenset[Author] = frozenset()
    edits: tuple[tuple[str, str], ...] = ()
    """The replacements, old then new, made in it since it was read from a file."""
    items: tuple["Value", ...] = ()
    """The members of a list, an array or a dictionary."""
    keys: tuple[str, ...] = ()
    type: str = ""
    """In Python, the dotted name of the module, function or class that it is."""

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def is_notable(self) -> bool:
        """Whether it could decide a hazard: it may be a path, a secret or foreign code."""
        for part in (self, *self.items):
            if "/" in part.text or "~" in part.text:
                return True
            if part.sources and part.origin("secret", "download", "socket"):
                return True
        return False

    def saying(self, text: str) -> "Value":
        """Other text, derived from this."""
        return Value(text, self.sources, self.authors, self.edits)

    def marked(self, kind: str, name: str) -> "Value":
        return replace(self, sources=self.sources | {Source(kind, name)})

    def without(self, *kinds: str) -> "Value":
        if not self.sources:
            return self
        kept = [source for source in self.sources if source.kind not in kinds]
        return self if len(kept) == len(self.sources) else replace(self, sources=frozenset(kept))

    def origin(self, *kinds: str) -> str | None:
        """The name of a source of one of these kinds."""
        if not self.sources:
            return None
        names = [name for kind, name in self.sources if kind in kinds]
        return min(names) if names else None

    def edited(self, old: str, new: str) -> "Value":
        """With `old` replaced. If its place is unknown, `new` is kept at the end."""
        if self.text.count(old) * len(new) > MAX_TEXT and old:
            raise TooTangledError
        found = old and old in self.text
        text = self.text.replace(old, new) if found else f"{self.text}\n{new}\n"
        return Value(text, self.sources, self.authors, (*self.edits, (old, new)))


EMPTY = Value("")
ANYTHING = Value()


def join(values: Sequence[Value], separator: str = "") -> Value:
    if len(values) == 1:
        return values[0]
    texts = [value.text for value in values]
    if sum(map(len, texts)) + len(separator) * len(texts) > MAX_TEXT:
        raise TooTangledError
    return blend(values, separator.join(texts))


def blend(values: Iterable[Value], text: str = UNKNOWN) -> Value:
    """Text that was computed from all of these values."""
    sources, authors = EMPTY.sources, EMPTY.authors
    for value in values:
        if value.sources:
            sources = sources | value.sources if sources else value.sources
        if value.authors:
            authors = authors | value.authors if authors else value.authors
    return Value(text, sources, authors)


def collection(items: Sequence[Value], keys: Sequence[str] = ()) -> Value:
    whole = blend(items)
    return Value(UNKNOWN, whole.sources, whole.authors, items=tuple(items), keys=tuple(keys))
