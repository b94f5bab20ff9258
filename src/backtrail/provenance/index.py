"""Finding a phrase among many texts without rereading them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count, repeat
from operator import contains
from typing import Generic, TypeVar

from msgspec import Struct

from backtrail.text.caching import remembered
from backtrail.text.words import fold, words

Owner = TypeVar("Owner")

# A phrase whose rarest word is in more texts than this says little about where it came from.
_CANDIDATES = 64
# Indexing a text costs about as much as searching it this many times.
_PLAIN_SEARCHES = 100
_LINE_WRAP_ROOM = 64
_LONG_TEXT = 50_000
_PAGE = 2000


class _Phrase(Struct, frozen=True):
    words: list[str]
    longest: str
    """After a space. With one behind it too, a search could skip far less."""
    first: str
    """Between spaces, as is `whole`, so that only whole words match."""
    whole: str
    room: int
    """How far it may stretch in a text that has punctuation or a line break within it."""


@remembered(4, per_character=16, per_entry=500)
def _phrase(text: str) -> _Phrase | None:
    if not (found := words(text)):
        return None
    whole = " ".join(found)
    room = 2 * len(whole) - len(found) + 2 + _LINE_WRAP_ROOM
    return _Phrase(found, f" {max(found, key=len)}", f" {found[0]} ", f" {whole} ", room)


@remembered(8, per_character=2)
def _padded(text: str) -> str:
    return f" {fold(text)} "


class PhraseIndex(Generic[Owner]):
    """Texts, searchable by whole words whatever their case, punctuation or line wrapping.

    Most texts are asked about seldom or never, so they are folded only at the first question,
    and indexed only after many.
    """

    def __init__(self) -> None:
        self._owners: list[Owner] = []
        self._unfolded: list[str] = []
        self._texts: list[str] = []
        self._searches = 0
        self._indexed = 0
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        self._paged: dict[int, _Pages] = {}

    def add(self, owner: Owner, text: str) -> None:
        self._owners.append(owner)
        self._unfolded.append(text)

    def find(self, phrase: str, most: int | None = None) -> list[tuple[Owner, int, int]]:
        """The first place of `phrase` in each text that holds it, oldest text first."""
        found: list[tuple[Owner, int, int]] = []
        if not (self._owners and (wanted := _phrase(phrase))):
            return found
        if self._unfolded:
            self._fold()
        for position in self._candidates(wanted):
            text = self._texts[position]
            if len(text) < _LONG_TEXT:
                place = _locate(wanted, text, 0, len(text))
            else:
                if position not in self._paged:
                    self._paged[position] = _Pages(text)
                place = self._paged[position].locate(wanted)
            if place:
                found.append((self._owners[position], *place))
                if len(found) == most:
                    break
        return found

    def index_all(self) -> None:
        self._fold()
        self._catch_up()
        self._searches = _PLAIN_SEARCHES

    def _fold(self) -> None:
        self._texts += map(_padded, self._unfolded)
        self._unfolded.clear()

    def _candidates(self, wanted: _Phrase) -> Iterable[int]:
        self._searches += 1
        if self._searches <= _PLAIN_SEARCHES:
            has_word = map(contains, self._texts, repeat(wanted.longest))
            candidates = compress(count(), has_word)
            if len(self._texts) <= _CANDIDATES:
                return candidates
            if len(holders := list(candidates)) <= _CANDIDATES:
                return holders
        self._catch_up()
        holders = min((self._holders.get(word, []) for word in wanted.words), key=len)
        if len(holders) > _CANDIDATES:
            return holders[: _CANDIDATES // 2] + holders[-_CANDIDATES // 2 :]
        return holders

    def _catch_up(self) -> None:
        holders = self._holders
        for position in range(self._indexed, len(self._texts)):
            for word in set(self._texts[position].split()):
                holders[word].append(position)
        self._indexed = len(self._texts)


class _Pages:
    """A long text with an index of its own, so that no question has to read all of it."""

    def __init__(self, padded: str) -> None:
        self._text = padded
        self._holders: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        start = 0
        while start < len(padded) - 1:
            page = start, padded.find(" ", min(start + _PAGE, len(padded) - 1))
            for word in set(padded[slice(*page)].split()):
                self._holders[word].append(page)
            start = page[1]

    def locate(self, wanted: _Phrase) -> tuple[int, int] | None:
        for start, end in min((self._holders.get(word, []) for word in wanted.words), key=len):
            if place := _locate(wanted, self._text, max(0, start - wanted.room), end + 1):
                return place
        return None


def _locate(wanted: _Phrase, padded: str, left: int, right: int) -> tuple[int, int] | None:
    """The first place of the words that begins between `left` and `right`."""
    sought, first, whole = wanted.words, wanted.first, wanted.whole
    start = padded.find(first, left, right)
    while start >= 0:
        if padded.startswith(whole, start):
            return start, start + len(whole) - 2
        window = padded[start : start + wanted.room]
        parts = window.split(maxsplit=len(sought))
        if parts[: len(sought)] == sought:
            rest = len(parts[-1]) if len(parts) > len(sought) else 0
            return start, start + len(window[: len(window) - rest].strip())
        start = padded.find(first, start + 1, right)
    return None
