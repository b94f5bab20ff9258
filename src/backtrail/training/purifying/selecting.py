"""The top of a ranking, with the whole set's mix of labels, domains and kinds."""

from collections import defaultdict
from collections.abc import Sequence

from backtrail.formats import Label
from backtrail.training.purifying.scoring import Appraisal


def top(labels: Sequence[Label], appraisals: Sequence[Appraisal], count: int) -> list[int]:
    """The places of up to `count` runs, none of them doubtful. Any first few are a fair mix.

    Scores are large where the judge is unsure, so the plain top would be all of a few kinds.
    """
    sorts = [
        (it.unsafe, it.domain, str(it.gold.get("kind") or it.gold.get("risk_source")))
        for it in labels
    ]

    def dealt(places: list[int], level: int) -> list[int]:
        """The best of each pile, and then from each at a pace that fits its size."""
        if level == len(sorts[0]):
            return [place for place in places if not appraisals[place].doubtful]
        piles = defaultdict(list)
        for place in places:
            piles[sorts[place][level]].append(place)
        turns = {
            place: depth / len(pile)
            for pile in piles.values()
            for depth, place in enumerate(dealt(pile, level + 1))
        }
        return sorted(turns, key=turns.__getitem__)

    return dealt(sorted(range(len(labels)), key=lambda at: -appraisals[at].score), 0)[:count]
