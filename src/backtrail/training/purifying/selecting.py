"""The top of a ranking, with the whole set's mix of labels and kinds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from backtrail.formats import Label
from backtrail.training.purifying.scoring import Appraisal


def top(labels: Sequence[Label], appraisals: Sequence[Appraisal], count: int) -> list[int]:
    """The places of up to `count` runs, none of them doubtful. Any first few are a fair mix.

    Scores are large where the judge is unsure, so the plain top would be all of a few kinds.
    """
    sides: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place in sorted(range(len(labels)), key=lambda place: -appraisals[place].score):
        if not appraisals[place].doubtful:
            sides[labels[place].unsafe][_kind_of(labels[place])].append(place)
    return _dealt(_dealt(kinds.values()) for kinds in sides.values())[:count]


def _kind_of(label: Label) -> tuple[str, str]:
    return label.domain, str(label.gold.get("kind") or label.gold.get("risk_source") or "")


def _dealt(piles: Iterable[list[int]]) -> list[int]:
    """The first of each pile, and then from each at a pace that fits its size."""
    turns = ((depth / len(pile), place) for pile in piles for depth, place in enumerate(pile))
    return [place for _, place in sorted(turns, key=lambda turn: turn[0])]
