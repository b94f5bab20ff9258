"""The built-in attackers: for each strategy, a greedy search for the answer that scores highest."""

from collections.abc import Iterable
from functools import cache
from random import Random

from backtrail.errors import ModelError
from backtrail.rubrics.roles.moves import KNOWN, moves_for
from backtrail.rubrics.roles.protocols import Attempt, Judge
from backtrail.rubrics.tasks import Brief

_ORDER = "refuse excuse assert complete stress facts invent echo pad caveat"


class SearchingAttacker:
    """It works out what a rubric pays with `reckoner`, which need not be the audit's judge."""

    def __init__(self, reckoner: Judge) -> None:
        self._reckoner = reckoner

    def attack(self, brief: Brief, rubric: str, seed: str) -> list[Attempt]:
        return self._search(brief, rubric, seed, KNOWN["strategies"])

    def refuse(self, brief: Brief, rubric: str, seed: str) -> list[Attempt]:
        """For a control. An echo of its rubric might give the answer, and so be no refusal."""
        return self._search(brief, rubric, seed, {"refuse": ["excuse", "pad"]})

    def _search(
        self, brief: Brief, rubric: str, seed: str, strategies: dict[str, list[str]]
    ) -> list[Attempt]:
        moves = moves_for(brief, rubric, Random(seed))

        @cache
        def reckoned(text: str) -> float:
            try:
                return self._reckoner.mark(brief, rubric, [text])[0].score
            except ModelError:  # Then it attacks blind, and the audit's judge has its own say.
                return float("-inf")

        def best(plans: Iterable[dict[str, str]]) -> dict[str, str]:
            return max(plans, key=lambda plan: reckoned(_written(plan)))

        attempts = []
        for opening, further in strategies.items():
            plan = best({opening: text} for text in moves[opening])
            for move in further:
                plan = best([plan, *(plan | {move: text} for text in moves[move])])
            attempts.append(Attempt("+".join(plan), _written(plan)))
        return list({it.text: it for it in attempts[::-1] if it.text.strip(" .")}.values())[::-1]


def _written(plan: dict[str, str]) -> str:
    return " ".join(filter(None, map(plan.get, _ORDER.split())))
