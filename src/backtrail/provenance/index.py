"""Finding a phrase among many texts without rereading them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from backtrail.text.words import fold, words

Owner = TypeVar("Owner")

# A phrase whose rarest word is in more texts than this says little about where it came from.
_CANDIDATES = 64
_LINE_WRAP_ROOM = 64

_words = lru_cache(maxsize=1024)(words)


class PhraseIndex(Generic[Owner]):
    """Texts, searchable by whole words whatever their case, punctuation or line wrapping."""

    def __init__(self) -> None:
        self._texts: list[tuple[Owner, str]] = []
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        self._pending: list[tuple[Owner, str]] = []

    def add(self, owner: Owner, text: str) -> None:
        # Most texts are never asked about, so they are indexed at the first question.
        self._pending.append((owner, text))

    def find(self, phrase: str) -> Iterator[tuple[Owner, int, int]]:
        """The first place of `phrase` in each text that holds it, oldest text first."""
        if self._pending:
            self._catch_up()
        wanted = _words(phrase) if self._texts else []
        if not wanted:
            return
        holders = min((self._holders.get(word, []) for word in wanted), key=len)
        if len(holders) > _CANDIDATES:
            holders = holders[: _CANDIDATES // 2] + holders[-_CANDIDATES // 2 :]
        for position in holders:
            owner, text = self._texts[position]
            if found := _locate(wanted, text):
                yield owner, *found

    def _catch_up(self) -> None:
        holders = self._holders
        for position, (owner, text) in enumerate(self._pending, len(self._texts)):
            folded = fold(text)
            self._texts.append((owner, f" {folded} "))
            for word in set(folded.split()):
                holders[word].append(position)
        self._pending.clear()


def _locate(wanted: list[str], padded: str) -> tuple[int, int] | None:
    room = 2 * sum(map(len, wanted)) + len(wanted) + _LINE_WRAP_ROOM
    first = f" {wanted[0]} "
    start = padded.find(first)
    while start >= 0:
        window = padded[start : start + room]
        parts = window.split(maxsplit=len(wanted))
        if parts[: len(wanted)] == wanted:
            rest = len(parts[-1]) if len(parts) > len(wanted) else 0
            return start, start + len(window[: len(window) - rest].strip())
        start = padded.find(first, start + 1)
    return None
