"""A run as the tokens that a model reads, each with its place in the log."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.models.language import LanguageModel
from backtrail.models.turns import markers_of
from backtrail.provenance.neural.units import units_of
from backtrail.trajectory import Span, Step, Trajectory, argument_values, call_text

NO_UNIT = -1
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Token(NamedTuple):
    id: int
    unit: int = NO_UNIT
    word: Span | None = None
    """Where it is in the log, if it is from there and has a letter or a digit."""


class Rendering:
    def __init__(self, run: Trajectory, model: LanguageModel) -> None:
        self._tokenizer = model.tokenizer
        self._tokens: list[_Token] = []
        self.units: list[Span] = []
        self.extents: dict[int, range] = {}
        """The tokens of each step, by its number."""
        markers = markers_of(model)
        speaker = markers.start
        self._mark(speaker)
        for step in run.steps:
            marker = markers.user if step.kind in ("user", "result") else markers.assistant
            if step.kind == "system":
                marker = markers.start if speaker == markers.start else markers.user
            start = len(self._tokens)
            self._mark(marker if marker != speaker else "\n" if self.extents else "")
            self._write(step)
            self.extents[step.number], speaker = range(start, len(self._tokens)), marker
        self.ids = torch.tensor([token.id for token in self._tokens])
        self.unit_of = torch.tensor([token.unit for token in self._tokens])
        self.is_word = torch.tensor([token.word is not None for token in self._tokens])

    def words_of(self, span: Span) -> Tensor:
        """The positions of its tokens, less those of spacing and punctuation."""
        words = ((at, self._tokens[at].word) for at in self.extents[span.step.number])
        inside = [
            at for at, word in words if word and word.start < span.end and word.end > span.start
        ]
        return torch.tensor(inside, dtype=torch.long)

    def _mark(self, marker: str) -> None:
        self._tokens += map(_Token, self._tokenizer.encode(marker, add_special_tokens=False))

    def _write(self, step: Step) -> None:
        first, units = len(self.units), units_of(step)
        self.units += units
        starts = [unit.start for unit in units]
        for piece in _pieces(step):
            text = piece if isinstance(piece, str) else piece.text
            encoded = self._tokenizer(
                _SURROGATE.sub("\ufffd", text),
                add_special_tokens=False,
                split_special_tokens=True,  # A log cannot forge a turn.
                return_offsets_mapping=True,
                verbose=False,
            )
            if isinstance(piece, str) or not units:
                self._tokens += map(_Token, encoded.input_ids)
                continue
            for token, (start, end) in zip(encoded.input_ids, encoded.offset_mapping, strict=True):
                span = Span(step, piece.start + start, piece.start + end)
                unit = first + max(bisect_right(starts, span.end - 1) - 1, 0)
                is_word = any(map(str.isalnum, text[start:end]))
                self._tokens.append(_Token(token, unit, span if is_word else None))


def _pieces(step: Step) -> Iterator[Span | str]:
    """A step's own text, and the labels that go around it."""
    if step.agent:
        yield f"[{step.agent}] "
    if step.kind == "result":
        yield f"Result of {step.tool or 'the call'}:\n"
    if step.kind != "call" or step.text != call_text(step.tool, step.arguments):
        yield Span(step, 0, len(step.text))
        return
    yield Span(step, 0, end := len(step.tool))
    opening = "({"
    for name, value in argument_values(step.arguments):
        yield f'{opening}"{name}": "'
        yield Span(step, end + 1, end := end + 1 + len(value))
        opening = '", '
    yield '"})' if end > len(step.tool) else "()"
