"""One run before one model: which tokens are read for each claim, and the readings so far."""

from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.models.language import LanguageModel
from backtrail.models.reading import Reading
from backtrail.provenance.neural.rendering import NO_UNIT, Rendering
from backtrail.trajectory import Span, Trajectory

MAX_WINDOW = 8192
"""Memory grows with the window, and time with its square."""
MAX_CLAIM = 256
_READINGS_KEPT = 2


class View(NamedTuple):
    """A claim in its window. `source_of` and `is_word` cover the tokens before its last."""

    claim: Span
    reading: Reading
    positions: Tensor
    """Those of the claim's words."""
    sources: list[Span]
    """The units of earlier steps."""
    source_of: Tensor
    """For each token, an index into `sources`, or one past their end."""
    is_word: Tensor

    def pooled(self, scores: Tensor) -> Tensor:
        """Sums [..., token] to [..., source].

        Markers and punctuation are left out: heads park their attention there.
        """
        totals = torch.zeros(*scores.shape[:-1], len(self.sources) + 1)
        return totals.index_add_(-1, self.source_of, scores.cpu() * self.is_word)[..., :-1]


class Reader:
    def __init__(self, run: Trajectory, model: LanguageModel) -> None:
        self.model = model
        self.rendering = Rendering(run, model)
        self.warnings: list[str] = []
        self._size = min(model.context or MAX_WINDOW, MAX_WINDOW)
        self._opening = self._opening_of(run)
        self._readings: dict[int, Reading] = {}

    def view(self, claim: Span) -> View | None:
        """None if the claim has no words, or nothing comes before it."""
        rendering = self.rendering
        words = self._traced_words(claim)
        if not len(words):
            return None
        skipped = self._skipped_before(int(words[-1]))
        window = self._window(skipped)
        positions = torch.searchsorted(window, words)
        earlier = window[: positions[-1]]
        units = rendering.unit_of[earlier]
        is_source = (units != NO_UNIT) & (earlier < rendering.extents[claim.step.number].start)
        if not is_source.any():
            return None
        chosen = torch.unique(units[is_source])
        source_of = torch.searchsorted(chosen, units).where(is_source, len(chosen))
        sources = [rendering.units[unit] for unit in chosen.tolist()]
        reading = self._reading(skipped, window)
        return View(claim, reading, positions, sources, source_of, rendering.is_word[earlier])

    def _traced_words(self, claim: Span) -> Tensor:
        words, most = self.rendering.words_of(claim), min(MAX_CLAIM, self._size // 4)
        if len(words) and words[-1] >= words[0] + most:
            self._warn(f"step {claim.step.number}: only a claim's first {most} tokens were traced")
            return words[words < words[0] + most]
        return words

    def _opening_of(self, run: Trajectory) -> Tensor:
        """Every window has the system prompt and the task, cut to a third of its room."""
        extents, room = self.rendering.extents, self._size // 3
        own = (extents[step.number] for step in run.steps if step.kind == "user")
        task = next(own, range(0))
        prompt = takewhile(lambda step: step.kind == "system", run.steps)
        system = range(max((extents[step.number].stop for step in prompt), default=1))
        task = task[: max(room // 2, room - len(system))]
        return torch.tensor([*system[: room - len(task)], *task])

    def _window(self, skipped: int) -> Tensor:
        start = skipped and len(self._opening) + skipped
        end = min(self._size + skipped, len(self.rendering.ids))
        return torch.cat([self._opening[self._opening < start], torch.arange(start, end)])

    def _skipped_before(self, position: int) -> int:
        """Windows lie on a fixed grid, so that no answer depends on the questions before it."""
        if position < self._size:
            return 0
        self._warn(
            f"the run is longer than the {self._size:,} tokens that {self.model.name} is given at "
            "once, so it was read in windows: a late claim saw only the run's opening and the "
            "steps nearest to it, and may have lost a source in between"
        )
        stride = (self._size - len(self._opening)) // 2
        return ((position - self._size) // stride + 1) * stride

    def _reading(self, skipped: int, window: Tensor) -> Reading:
        reading = self._readings.pop(skipped, None)
        self._readings[skipped] = reading or Reading(self.model, self.rendering.ids[window])
        if len(self._readings) > _READINGS_KEPT:
            del self._readings[next(iter(self._readings))]
        return self._readings[skipped]

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
