"""The compact TRACE judge, on numpy alone."""

import math
from collections.abc import Sequence

import numpy as np

from backtrail.judges.evidence import EvidenceJudge
from backtrail.judges.opinions import with_opinion
from backtrail.judges.protocol import Judgement, Opinion, Suspicion
from backtrail.judges.trace.drawing import opinion_of
from backtrail.judges.trace.layers import Layers, shapes_of
from backtrail.judges.trace.stored import Compact, Stored, check_shapes
from backtrail.judges.trace.vectors import Studied, features_of, meaning_width, study
from backtrail.trajectory import Trajectory


class CompactJudge:
    """It is quick enough to be a judge of its own, and can be a cascade's critic too."""

    def __init__(self, stored: Stored, evidence: EvidenceJudge) -> None:
        shape = stored.shape
        assert isinstance(shape, Compact)
        check_shapes(stored, shapes_of(len(shape.features), meaning_width(), shape.queries))
        self.evidence = evidence
        self._stored, self._shape = stored, shape

    def judge(self, run: Trajectory) -> Judgement:
        studied = study(run, self.evidence.policy)
        return with_opinion(run.steps, self.evidence.weigh(studied.leads), self.read(studied))

    def opinion(self, run: Trajectory, evidence: Sequence[Suspicion]) -> Opinion:
        return self.read(study(run, self.evidence.policy))

    def read(self, studied: Studied) -> Opinion:
        layers = Layers(self._stored.tensors, np)
        steps = layers.embed(features_of(studied, self._shape), studied.meanings)[None]
        present = np.ones(steps.shape[:2], np.float32)
        state, attention = layers.compress(steps, present)
        score = 0.5 + math.tanh(layers.read(steps, present, state)[0] / 2) / 2
        return opinion_of(
            score, zip(studied.steps, attention.mean((0, 1, 2)).tolist(), strict=True)
        )

    def settings(self) -> object:
        return self.evidence.settings(), self._stored.digest

    def close(self) -> None:
        pass

    def cost(self) -> str:
        return ""
