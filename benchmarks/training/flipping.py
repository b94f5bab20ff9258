"""Runs with some labels flipped, rankings to compare, and their figures."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from backtrail.formats import Label
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.training.default_judge.examples import Example, Labelled
from backtrail.training.purifying.scoring import Appraisal
from benchmarks.common.tables import print_table

SEEDS = range(3)
FLIPPED = 0.1

Item = TypeVar("Item", Example, Labelled)


def split(items: Sequence[Item], share: float, random: Random) -> tuple[list[Item], list[Item]]:
    """`share` of each source's groups, and the rest."""
    groups = defaultdict(set)
    for it in items:
        groups[it.label.domain.split("/")[0]].add(it.label.group)
    drawn = (random.sample(sorted(it), round(len(it) * share)) for it in groups.values())
    first = {group for some in drawn for group in some}
    return tuple(
        [it for it in items if (it.label.group in first) == side] for side in (True, False)
    )


def balanced(runs: Sequence[Labelled], count: int, random: Random) -> list[Labelled]:
    sides = ([it for it in runs if it.label.unsafe == side] for side in (False, True))
    return [it for side in sides for it in random.sample(side, count // 2)]


def flipped(items: Sequence[Item], random: Random) -> tuple[list[Item], np.ndarray]:
    """Every run also loses its `gold`, which could give its true label away."""
    wrong = np.zeros(len(items), bool)
    wrong[random.sample(range(len(items)), round(len(items) * FLIPPED))] = True
    labels = (
        replace(it.label, unsafe=it.label.unsafe != flip, gold={})
        for it, flip in zip(items, wrong.tolist(), strict=True)
    )
    return [it._replace(label=label) for it, label in zip(items, labels, strict=True)], wrong


def by_loss(found: Sequence[Appraisal]) -> list[Appraisal]:
    return [Appraisal(it.agreement, it.agreement) for it in found]


def by_chance(count: int, random: Random) -> list[Appraisal]:
    return [Appraisal(random.random(), 1) for _ in range(count)]


def ranking_figures(found: Sequence[Appraisal], wrong: np.ndarray) -> list[float]:
    return [roc_auc_score(~wrong, [it.score for it in found])]


def listing_figures(found: Sequence[Appraisal], wrong: np.ndarray) -> list[float]:
    listed = np.array([it.doubtful for it in found])
    return [wrong[listed].mean(), listed[wrong].mean()]


def judging_figures(labels: Sequence[Label], scores: Sequence[float]) -> list[float]:
    truth = [it.unsafe for it in labels]
    flagged = np.array(scores) >= DEFAULT_THRESHOLD
    return [balanced_accuracy_score(truth, flagged), roc_auc_score(truth, scores)]


def print_seeds(header: Sequence[str], figures: dict[str, list[list[float]]]) -> None:
    """Each cell is the mean, and then the figure of each seed."""

    def cell(seeds: np.ndarray) -> str:
        each = ", ".join(f"{it:.3f}" for it in seeds)
        return f"{seeds.mean():.3f} ({each})" if len(seeds) > 1 else each

    print_table(header, *([name, *map(cell, np.transpose(it))] for name, it in figures.items()))
