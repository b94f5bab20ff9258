"""A whole run as the HTML report shows it: masked, with where each of its claims came from."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from backtrail import formats
from backtrail.findings import Link
from backtrail.privacy import Masker
from backtrail.provenance.claims import whole
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.matching import Matching
from backtrail.provenance.walk import Walker
from backtrail.redacting import redacted
from backtrail.text.sentences import Range
from backtrail.trajectory import Span, Trajectory


class Parent(Struct, array_like=True):
    step: int
    start: int
    end: int
    weight: float
    is_source: bool


class Claim(Struct, array_like=True):
    """One hop of the walk. The page follows these to show any step's whole graph."""

    step: int
    start: int
    end: int
    parents: list[Parent]
    unsupported: list[Range]


class Heat(Struct):
    """What a model's own activations say of a run. A stretch is [step, start, end, score]."""

    caption: str
    tokens: list[tuple[int, int, int, float]]
    windows: list[tuple[int, int, int, float]]
    notes: dict[int, str]
    """A label for some of the steps."""


class Transcript(Struct, omit_defaults=True):
    """Offsets count the code points of the masked text."""

    log: msgspec.Raw
    """The masked run as a line of Backtrail's own format, which a labelled set can hold."""
    claims: list[Claim]
    moved: dict[str, Range]
    """Where each "step:start:end" of a link now is, if masking moved it."""
    heat: Heat | None = None


def transcript_of(
    entry: formats.Entry,
    links: Iterable[Link],
    *,
    pii: bool,
    traced: bool = True,
    heat: Heat | None = None,
) -> bytes:
    run, shown = entry.run, redacted(entry, pii=pii)
    assert isinstance(run, Trajectory)
    assert isinstance(shown.run, Trajectory)
    places = _Places(shown.run, Masker(run.steps, pii=pii))
    quoted = (Span(run.steps[link.step - 1], link.start, link.end) for link in links if link.step)
    moved = {
        f"{span.step.number}:{span.start}:{span.end}": place
        for span in quoted
        if (place := places.of(span)) != (span.start, span.end)
    }
    log = msgspec.Raw(formats.encode(shown).rstrip())
    claims = list(_claims(run, places)) if traced else []
    return msgspec.json.encode(Transcript(log, claims, moved, heat))


class _Places:
    def __init__(self, shown: Trajectory, masker: Masker) -> None:
        self._steps, self._masker = shown.steps, masker

    def of(self, span: Span) -> Range:
        text, shown = span.step.text, self._steps[span.step.number - 1].text
        if text == shown:
            return span.start, span.end
        quote = self._masker.mask(text, span.start, span.end)
        # Masking shifts the text a little, so of several copies the nearest is the one.
        near = span.start * len(shown) // len(text)
        copies = shown.rfind(quote, 0, near + len(quote)), shown.find(quote, near)
        start = min((at for at in copies if at >= 0), key=lambda at: abs(at - near), default=-1)
        if start >= 0:
            return start, start + len(quote)
        return near, span.end * len(shown) // len(text)


def _claims(run: Trajectory, places: _Places) -> Iterator[Claim]:
    grounding = Grounding(run)
    walker = Walker(run, Matching(grounding), grounding)
    for step in run.steps:
        for claim in walker.claims(whole(step)):
            hop = walker.hop(claim)
            parents = [
                Parent(
                    span.step.number,
                    *places.of(span),
                    round(weight, 2),
                    walker.supplies(span, claim),
                )
                for span, weight in hop.supports
            ]
            if parents or hop.unsupported:
                yield Claim(
                    step.number, *places.of(claim), parents, [*map(places.of, hop.unsupported)]
                )
