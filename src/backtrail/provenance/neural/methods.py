"""The methods that need a language model, each with its calibration."""

from functools import partial
from pathlib import Path

import torch

from backtrail.errors import UsageError
from backtrail.models.language import load_model
from backtrail.provenance.neural import ablation, attention
from backtrail.provenance.neural.heads import Heads
from backtrail.provenance.neural.reader import Reader
from backtrail.provenance.neural.scoring import Calibration, Scoring
from backtrail.trajectory import Trajectory

_LEARNED = Calibration(top_k=4, prune=0.4, least=0.12, recency=1)
_MEAN = Calibration(top_k=4, prune=0.2, least=0.001, recency=1)
_TOP = Calibration(top_k=4, prune=0.2, least=0.001, recency=2)
_ABLATION = Calibration(top_k=3, prune=0.3, least=0.15, recency=2, needs_proof=False)


class ModelMethods:
    def __init__(self, run: Trajectory, model: str | None, device: str | None) -> None:
        self._reader = Reader(run, load_model(model, device))

    def learned_heads(self, file: Path | None = None) -> Scoring:
        model, heads = self._reader.model, Heads.load(file) if file else Heads.load()
        if not file and heads.model != model.name:
            warning = (
                f"the shipped head weights are for {heads.model}, so the heads of {model.name} "
                "were averaged; `backtrail train heads` makes weights for attention:FILE"
            )
            return Scoring(self._reader, attention.mean, _MEAN, [warning])
        layers, count = model.shape
        if [len(layer) for layer in heads.weights] != [count] * layers:
            raise UsageError(f"{file}: these weights are for {heads.model}, not {model.name}")
        weighted = partial(attention.weighted, torch.tensor(heads.weights))
        return Scoring(self._reader, weighted, _LEARNED)

    def mean_attention(self) -> Scoring:
        return Scoring(self._reader, attention.mean, _MEAN)

    def top_tokens(self) -> Scoring:
        return Scoring(self._reader, attention.top_tokens, _TOP)

    def ablation(self) -> Scoring:
        return Scoring(self._reader, ablation.effects, _ABLATION)
