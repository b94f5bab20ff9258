"""Attribution by comparison: the ranker's likely parents, each with its quotes."""

import math

import numpy as np

from backtrail.models.embedding import Vector
from backtrail.provenance.attribution import Support
from backtrail.provenance.claims import reports_a_deed
from backtrail.provenance.flow import in_sentence
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.matching.comparison import Comparer
from backtrail.provenance.matching.features import Evidence
from backtrail.provenance.matching.quoting import quotes
from backtrail.provenance.matching.ranker import shipped_ranker
from backtrail.trajectory import Span

_SENTENCE, _SHORT_RUN = 9, 800  # In the weight of terms, and in passages.
_SHARE, _CROWD = 0.25, 0.8
_UNRELATED = 0.2

LIKELY = 0.06
"""A missed parent loses all that lies behind it, so a doubtful one is followed too."""


class Matching:
    top_k, prune, floor, warnings = 8, 0.0, LIKELY, ()

    def __init__(self, grounding: Grounding) -> None:
        self._grounding = grounding
        self._comparer = Comparer(grounding.passages)
        self._ranker = shipped_ranker()

    def supports(self, claim: Span) -> list[Support]:
        return [*self._ranked(claim), *self._disguised(claim)]

    def _ranked(self, claim: Span) -> list[Support]:
        if not (comparison := self._comparer.compare(claim)):
            return []
        chances = _with_sense(self._ranker.chances(evidence := Evidence(comparison)), evidence)
        likely = [int(at) for at in np.argsort(-chances, kind="stable") if chances[at] >= LIKELY]
        # The ranker learned on sentences in short runs. Elsewhere more is shared by chance.
        size = float(comparison.query.needs.sum())
        crowd = self._grounding.passages.count_before(claim.step) / _SHORT_RUN
        by_chance = max(size - _SENTENCE, 0) * _SHARE + max(math.log(crowd), 0) * _CROWD
        found: list[Support] = []
        for column, (spans, supplied) in quotes(evidence, likely).items():
            weight = float(chances[column]) / (1 + (by_chance / (supplied + 0.5)) ** 2)
            weight = weight if found else max(weight, LIKELY)  # The best is at least a guess.
            found += [Support(span, weight) for span in spans if weight >= LIKELY]
        return found

    def _disguised(self, claim: Span) -> list[Support]:
        """Values that were encoded or regrouped on the way, which the scan's value flow follows."""
        new = (Span(claim.step, start, end) for _, start, end in self._grounding.new_figures(claim))
        origins = filter(None, map(self._grounding.disguised, new))
        return [Support(in_sentence(origin), 1.0) for origin in origins]


def _with_sense(chances: Vector, evidence: Evidence) -> Vector:
    """Two rules that hold in any run, however unlike those that the ranker learned from."""
    it, shares_a_term = evidence.comparison, evidence.exact.any(axis=0)
    means_the_same = it.by_step(it.cosines.max(axis=0) * it.wordy) > _UNRELATED
    answers_for_it = evidence.of_its_call(shares_a_term) > 0
    chances *= shares_a_term | means_the_same | answers_for_it
    if reports_a_deed(it.claim):  # It rests on the result of the call that had its values.
        done = evidence.of_its_call(evidence.is_deed * (evidence.values @ evidence.exact))
        for latest in np.flatnonzero(done > 0.6)[-1:]:
            chances[latest] = max(chances[latest], 0.9)
    return chances
