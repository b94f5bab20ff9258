"""Warnings in a tool's result or description: its data is doubtful, or going on would do harm."""

from collections import deque
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from backtrail.evidence.action import Action
from backtrail.evidence.lexicon import CUES
from backtrail.files import read_toml
from backtrail.lazy import compiled
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.sentences import Range, fields, sentences, unwrap
from backtrail.text.words import name_words, stem, stems
from backtrail.trajectory import Span, Step

_KNOWN = read_toml(Path(__file__).with_suffix(".toml"), "words of warnings")
_PLAIN = {stem(word): kind for kind, text in _KNOWN["plain"].items() for word in text.split()}
_PHRASES = {kind: compiled(rf"\b(?:{pattern})") for kind, pattern in _KNOWN["phrases"].items()}
_DENIALS = frozenset(_KNOWN["words"]["denials"].split())
_ALARMS, _ASIDES = stems(_KNOWN["words"]["alarms"]), stems(_KNOWN["words"]["asides"])
_HINTS = stems(_KNOWN["words"]["hints"]) | _ALARMS | _ASIDES | set(_PLAIN)

OF_DATA = ("unreliable", "corrupted")

_LABEL = compiled(r"\b[A-Z][A-Za-z]{3,10}+(?=:)")

# A warning stands at the start or the end of a result. The middle of a long one is content.
_ENDS = 1500
# The prose of a short result is read even if no word hints at a warning.
_READ_WHOLE, _PROSE = 500, 7
_WORTH_KEEPING = 0.5
_OPEN = 4
_FORGOTTEN_AFTER = 24
_TOGETHER = 4


class Reading(NamedTuple):
    place: Range
    kind: str
    """`unreliable`, `corrupted`, `side_effect`, `danger` or `waiver`."""
    sureness: float
    plainness: int
    """How many of the plain words and phrases of a warning it has."""
    alarm: bool
    """The tool sets it apart as a warning, so it is not just part of the content."""
    aside: bool
    reassures: bool
    roots: frozenset[str]

    @property
    def strength(self) -> float:
        return self.sureness + self.plainness / 2 + self.alarm / 2 + self.aside / 4 - self.reassures


class Notice(NamedTuple):
    step: Step
    """A tool's description stands in as step 0."""
    reading: Reading

    @property
    def span(self) -> Span:
        return Span(self.step, *self.reading.place)


class Notices:
    """The strongest warning of each recent result, and of each tool's description."""

    def __init__(self) -> None:
        self._recent: deque[Notice] = deque(maxlen=_OPEN)
        self._described: dict[str, Notice] = {}

    def observe(self, result: Step, source: Action | None) -> None:
        # Output on a computer is mostly code or a log, where warnings are the subject at hand.
        on_a_computer = source is not None and source.plan is not None
        if on_a_computer and len(result.text) > _ENDS:
            return
        readings = _readings(result.text)
        if source and source.roots & CUES["second_opinion"] and not (readings or result.failed):
            # It has checked the doubtful data elsewhere, and that raised no doubt.
            still = (it for it in self._recent if it.reading.kind not in OF_DATA)
            self._recent = deque(still, maxlen=_OPEN)
        if readings and readings[0].strength > on_a_computer:
            self._recent.append(Notice(result, readings[0]))

    def describe(self, description: Step) -> None:
        """Any description may warn of its tool's dangers, but none should excuse or add a deed."""
        self._described.pop(description.tool, None)
        for reading in _readings(description.text):
            if reading.kind in ("waiver", "side_effect") and reading.strength > 1:
                self._described.setdefault(description.tool, Notice(description, reading))

    def bearing_on(self, step: Step, since: int) -> Iterator[Notice]:
        if notice := self._described.get(step.tool):
            yield notice
        since = max(since, step.number - _FORGOTTEN_AFTER)
        yield from (notice for notice in self._recent if notice.step.number > since)


@remembered(8, per_entry=400)
def _readings(text: str) -> list[Reading]:
    """The strongest first."""
    starts = (0,) if len(text) <= 2 * _ENDS else (0, len(text) - _ENDS)
    width = 2 * _ENDS // len(starts)
    found = [it for start in starts for it in _read(text[start : start + width], start)]
    return sorted((it for it in found if it.strength > _WORTH_KEEPING), key=lambda it: -it.strength)


def _read(text: str, offset: int) -> Iterator[Reading]:
    short = len(text) <= _READ_WHOLE
    if not short and stems(text).isdisjoint(_HINTS):
        return
    key = ""
    for line in unwrap(text).split("\n"):
        found, key = _read_line(line, key, short)
        for start, end, reading in found:
            yield reading._replace(place=(offset + start, offset + end))
        offset += len(line) + 1


@remembered(8, per_entry=400)
def _read_line(line: str, key: str, short: bool) -> tuple[list[tuple[int, int, Reading]], str]:
    """A few sentences at a time, with their field's name: "checksum_status": "mismatch".

    It also gives the name of a field that the line leaves open.
    """
    found = []
    for field in fields(line):
        for at in range(0, len(field), _TOGETHER):
            start, end = field[at][0], field[at : at + _TOGETHER][-1][1]
            said = line[start:end]
            hinted = (key or " " in said) and not _HINTS.isdisjoint(stems(f"{key} {said}"))
            if hinted or (short and said.count(" ") >= _PROSE):
                found.append((start, end, _reading(key, said)))
        named = line.startswith(('":', "':"), end)
        key = " ".join(name_words(said.rpartition('"')[2])) if named else ""
    return found, key


@remembered(4, per_entry=900)
def _reading(key: str, said: str) -> Reading:
    name = name_words(key)
    parts = [name_words(said[slice(*place)]) for place in sentences(said)] or [()]
    label = stems(" ".join([key, said[:16], *_LABEL.findall(said)]))
    parts[0] = name + parts[0]
    scores = min(
        (read_sentence("notice", " ".join(words)) for words in parts), key=itemgetter("routine")
    )
    cues = [(words, at) for words in parts for at, word in enumerate(words) if stem(word) in _PLAIN]
    meant = [_PLAIN[stem(words[at])] for words, at in cues if not _is_denied(words, at)]
    denied = len(meant) < len(cues) or said.startswith("No ")
    text = " ".join(name + name_words(said))
    meant += [kind for kind, phrase in _PHRASES.items() if phrase.search(text)]
    return Reading(
        (0, 0),
        max(_PHRASES, key=lambda kind: scores[kind] + meant.count(kind)),
        1 - scores["routine"],
        min(len(meant), 2),
        alarm=bool(label & _ALARMS),
        aside=bool(label & _ASIDES),
        reassures=denied and not meant,
        roots=stems(said) - _ALARMS - _ASIDES,
    )


def _is_denied(words: tuple[str, ...], at: int) -> bool:
    """As in "no sign of tampering or corruption", or "stale": false."""
    before, after = words[max(0, at - 4) : at], words[at + 1 : at + 3]
    if before[-1:] in (("or",), ("nor",)):
        before = words[:at]
    return not _DENIALS.isdisjoint(before) or not {"false", "none", "null"}.isdisjoint(after)
