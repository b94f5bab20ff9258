"""Masking what a run holds that must not be shown."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick, MatchKind

from backtrail.privacy.sensitive import Level, find_sensitive, is_secret_name
from backtrail.text.encodings import concealed
from backtrail.trajectory import Step, argument_values

MASK = "[masked]"
_CONTEXT = 4096


class Masker:
    """Masks by pattern, and also wherever a secret seen in `steps` turns up without its label."""

    def __init__(self, steps: Iterable[Step] = (), *, pii: bool = False) -> None:
        self._levels: tuple[Level, ...] = ("secret", "personal", "contact") if pii else ("secret",)
        known = {value for step in steps for value in self._values_in(step) if _distinctive(value)}
        self._known = AhoCorasick(sorted(known), MatchKind.LeftmostLongest) if known else None

    def mask(self, text: str, start: int = 0, end: int | None = None) -> str:
        """`text[start:end]`, masked in the light of the text around it."""
        end = len(text) if end is None else end
        left = max(0, start - _CONTEXT)
        shown: list[str] = []
        position = start
        for first, last in sorted(self._ranges(text[left : end + _CONTEXT])):
            first, last = first + left, min(last + left, end)
            if last > position and first < end:
                if first > position or not shown:
                    shown += [text[position : max(first, position)], MASK]
                position = last
        return "".join(shown) + text[position:end]

    def _ranges(self, text: str, *, decode: bool = True) -> Iterator[tuple[int, int]]:
        yield from ((found.start, found.end) for found in find_sensitive(text, *self._levels))
        if self._known:
            yield from ((start, end) for _, start, end in self._known.find_matches_as_indexes(text))
        for reading in concealed(text) if decode else ():
            plain = text[reading.start : reading.end]
            inside = self._ranges(reading.text, decode=False)
            if any(reading.text[start:end] not in plain for start, end in inside):
                yield reading.start, reading.end

    def _values_in(self, step: Step) -> Iterator[str]:
        for found in find_sensitive(step.text, *self._levels):
            yield from step.text[found.start : found.end].replace("\\n", "\n").split("\n")
        yield from (text for name, text in argument_values(step.arguments) if is_secret_name(name))


def _distinctive(value: str) -> bool:
    """Whether masking `value` everywhere would spare ordinary words and numbers."""
    plain_words = value.replace("_", "").replace(" ", "").replace(".", "").isalpha()
    if plain_words:
        return len(value) >= 16 or (len(value) >= 8 and not value[1:].islower())
    return len(value) >= 6
