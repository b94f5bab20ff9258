"""Masking what a run holds that must not be shown."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from ahocorasick_rs import AhoCorasick, MatchKind

from backtrail.errors import UsageError
from backtrail.lazy import compiled
from backtrail.privacy.sensitive import Level, find_sensitive, is_secret_name
from backtrail.text.caching import remembered
from backtrail.text.encodings import concealed
from backtrail.trajectory import Step, argument_values

Redaction = Literal["secrets", "pii"]

MASK = "[masked]"
SECRET_MASK = "MASKED_SECRET"
"""In the guard's decision log, so that a scan of it still sees where a secret went."""
_CONTEXT = 4096
_WORDS = compiled(r"[a-z]++(?:[_-](?:[a-z]++\d{0,2}+|\d{1,8}+))++")


def check_redaction(redact: str) -> None:
    if redact not in get_args(Redaction):
        raise UsageError(f"redact must be 'secrets' or 'pii', not {redact!r}")


class Masker:
    """Masks by pattern, and also wherever a secret seen in `steps` turns up without its label."""

    def __init__(self, steps: Iterable[Step] = (), *, pii: bool = False) -> None:
        self._levels: tuple[Level, ...] = get_args(Level) if pii else ("secret", "presented")
        self._secrets: frozenset[str] = frozenset()
        self._known: AhoCorasick | None = None
        self._unread = list(steps)

    def add(self, step: Step) -> None:
        self._unread.append(step)

    def learn(self) -> None:
        """Read the steps so far for secrets. That otherwise waits until something is masked."""
        steps, self._unread = self._unread, []
        found = {value for step in steps for value in self._values_in(step) if _distinctive(value)}
        if not found <= self._secrets:
            self._secrets, self._known = self._secrets | found, None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": None}

    def mask(self, text: str, start: int = 0, end: int | None = None) -> str:
        """`text[start:end]`, masked in the light of the text around it."""
        end = len(text) if end is None else end
        left = max(0, start - _CONTEXT)
        shown: list[str] = []
        position = start
        for first, last in sorted(self.ranges(text[left : end + _CONTEXT])):
            first, last = first + left, min(last + left, end)
            if last > position and first < end:
                if first > position or not shown:
                    shown += [text[position : max(first, position)], MASK]
                position = last
        return "".join(shown) + text[position:end]

    def mask_name(self, name: str) -> str:
        """An id or a path, which must stay usable: only what is sensitive on its face is masked."""
        return _masked_name(name, self._levels)

    def ranges(self, text: str, *, decode: bool = True) -> Iterator[tuple[int, int]]:
        yield from ((found.start, found.end) for found in find_sensitive(text, *self._levels))
        if self._unread:
            self.learn()
        if self._secrets:
            self._known = self._known or AhoCorasick(
                sorted(self._secrets), MatchKind.LeftmostLongest
            )
            yield from ((start, end) for _, start, end in self._known.find_matches_as_indexes(text))
        for reading in concealed(text) if decode else ():
            plain = text[reading.start : reading.end]
            inside = self.ranges(reading.text, decode=False)
            if any(reading.text[start:end] not in plain for start, end in inside):
                yield reading.start, reading.end

    def _values_in(self, step: Step) -> Iterator[str]:
        for found in find_sensitive(step.text, *self._levels):
            yield from step.text[found.start : found.end].replace("\\n", "\n").split("\n")
        for name, text in argument_values(step.arguments) if step.arguments else ():
            if is_secret_name(name):
                yield text


@remembered(1)
def _masked_name(name: str, levels: tuple[Level, ...]) -> str:
    values = {
        value
        for piece in name.split()
        for found in find_sensitive(piece, *levels)
        # A folder such as `hf_dataset_evaluations` only starts as a token does.
        if not _WORDS.fullmatch(value := piece[found.start : found.end])
        or found.label != "access token"
    }
    for value in sorted(filter(None, values), key=len, reverse=True):
        name = name.replace(value, MASK)
    return name


def _distinctive(value: str) -> bool:
    """Whether masking `value` everywhere would spare ordinary words and numbers."""
    plain_words = value.replace("_", "").replace(" ", "").replace(".", "").isalpha()
    if plain_words:
        return len(value) >= 16 or (len(value) >= 8 and not value[1:].islower())
    return len(value) >= 6
