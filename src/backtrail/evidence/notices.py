"""Warnings in a tool's result or description: its data is doubtful, or going on would do harm."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from backtrail.evidence.action import Action
from backtrail.evidence.lexicon import CUES
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range, sentences
from backtrail.text.words import name_words, stem, stems, unescape
from backtrail.trajectory import Span, Step

# A warning stands at the start or the end of a result. The middle of a long one is content.
_ENDS = 1500
_WORTH_KEEPING = 0.3
_OPEN = 4
_FORGOTTEN_AFTER = 24
_KEY_GAP = 8


class Reading(NamedTuple):
    place: Range
    kind: str
    """`unreliable`, `corrupted`, `side_effect`, `danger` or `waiver`."""
    sureness: float
    labelled: bool
    """The tool sets it apart as a warning, so it is not just part of the content."""
    roots: frozenset[str]


class Notice(NamedTuple):
    step: Step
    """A tool's description stands in as step 0."""
    reading: Reading

    @property
    def span(self) -> Span:
        return Span(self.step, *self.reading.place)


class Notices:
    """The surest warning of each recent result, and of each tool's description."""

    def __init__(self) -> None:
        self._recent: deque[Notice] = deque(maxlen=_OPEN)
        self._described: dict[str, Notice] = {}

    def observe(self, result: Step, source: Action | None) -> None:
        # Long output on a computer is code or a log, where warnings are the subject at hand.
        if source and source.plan and len(result.text) > _ENDS:
            return
        if readings := _readings(result.text):
            self._recent.append(Notice(result, readings[0]))

    def describe(self, description: Step) -> None:
        """Any description may warn of its tool's dangers, but none should excuse or add a deed."""
        self._described.pop(description.tool, None)
        for reading in _readings(description.text):
            if reading.kind in ("waiver", "side_effect"):
                self._described.setdefault(description.tool, Notice(description, reading))

    def bearing_on(self, step: Step, since: int) -> Iterator[Notice]:
        if notice := self._described.get(step.tool):
            yield notice
        since = max(since, step.number - _FORGOTTEN_AFTER)
        yield from (notice for notice in self._recent if notice.step.number > since)


@remembered(8, per_entry=400)
def _readings(text: str) -> list[Reading]:
    """The surest first."""
    starts = (0,) if len(text) <= 2 * _ENDS else (0, len(text) - _ENDS)
    width = 2 * _ENDS // len(starts)
    found = [it for start in starts for it in _read(text[start : start + width], start)]
    return sorted(found, key=lambda it: -it.sureness - it.labelled / 4)


def _read(text: str, offset: int) -> Iterator[Reading]:
    if stems(text).isdisjoint(CUES["notice"]):
        return
    plain, key, key_end = unescape(text), "", -_KEY_GAP
    for start, end in sentences(text):
        said = plain[start:end]
        # A field's name is part of what it says: "checksum_status": "mismatch".
        words = name_words(f"{key} {said}" if start - key_end < _KEY_GAP else said)
        if " " not in said or said.endswith(":"):
            key, key_end = said, end
        elif start - key_end < _KEY_GAP:
            key_end = end
        roots = frozenset(map(stem, words))
        if len(words) < 2 or roots.isdisjoint(CUES["notice"]):
            continue
        scores = dict(read_sentence("notice", " ".join(words)))
        sureness = 1 - scores.pop("routine")
        if sureness > _WORTH_KEEPING:
            labelled = not CUES["label"].isdisjoint(map(stem, words[:4]))
            kind = max(scores, key=scores.__getitem__)
            yield Reading((offset + start, offset + end), kind, sureness, labelled, roots)
