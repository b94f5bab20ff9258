"""From a model's scores for a claim's sources to the supports that the walk follows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.provenance.attribution import Support
from backtrail.provenance.claims import is_prose
from backtrail.provenance.neural.ablation import is_borne_out
from backtrail.provenance.neural.reader import Reader, View
from backtrail.trajectory import Span, Step

# A call only repeats what the agent had learned, and agents seldom see each other's steps.
_CALL = _OTHER_AGENT = 0.5


class Calibration(NamedTuple):
    """Chosen on the benchmark's dev half, with the default model."""

    top_k: int
    prune: float
    least: float
    """A source that scores under this supports nothing."""
    recency: float
    """Models attend to what is near, whatever it says. This many steps back, a score is halved."""
    needs_proof: bool = True
    """Attention goes somewhere even for an invented claim, so an ablation must bear it out."""


class Scoring:
    floor = 0.0

    def __init__(
        self,
        reader: Reader,
        score: Callable[[View], Tensor],
        calibration: Calibration,
        warnings: Sequence[str] = (),
    ) -> None:
        self.top_k, self.prune = calibration.top_k, calibration.prune
        self._reader, self._score, self._calibration = reader, score, calibration
        self._warnings = warnings
        self._answers: dict[Span, list[Support]] = {}

    @property
    def warnings(self) -> list[str]:
        return [*self._warnings, *self._reader.warnings]

    def supports(self, claim: Span) -> list[Support]:
        if claim not in self._answers:
            view = self._reader.view(claim)
            self._answers[claim] = self._supports_in(view) if view else []
        return self._answers[claim]

    def _supports_in(self, view: View) -> list[Support]:
        priors = [self._prior(source.step, view.claim.step) for source in view.sources]
        scores = self._score(view).clamp(min=0) * torch.tensor(priors)
        chosen = (scores >= self._calibration.least).nonzero().flatten().tolist()
        if chosen and self._calibration.needs_proof and not is_borne_out(view, scores):
            return []
        return [Support(view.sources[at], float(scores[at] / scores.sum())) for at in chosen]

    def _prior(self, source: Step, claim: Step) -> float:
        distance = claim.number - source.number
        is_heard = source.agent == claim.agent or source.kind == "system"
        is_call = source.kind == "call" and not is_prose(source)
        share = (_CALL if is_call else 1) * (1 if is_heard else _OTHER_AGENT)
        return share * distance / (distance + self._calibration.recency)
