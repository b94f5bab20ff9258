"""Fitting the ranker of `why` to targets whose provenance is known."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from backtrail.models.embedding import Vector
from backtrail.provenance.claims import claims_in, is_prose
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.matching.comparison import Comparer
from backtrail.provenance.matching.features import Evidence
from backtrail.provenance.matching.quoting import quotes
from backtrail.provenance.matching.ranker import Ranker
from backtrail.provenance.structure import Structure
from backtrail.training.attribution.conversations import THEMES
from backtrail.training.attribution.targets import (
    Target,
    generated_targets,
    orphaned,
    tau_targets,
    transplanted,
)
from backtrail.trajectory import Span

_CONVERSATIONS = 1050
_NETWORKS = 4


class Lesson(NamedTuple):
    evidence: Evidence
    is_parent: NDArray[np.bool_]


def training_lessons(corpus: Path) -> list[Lesson]:
    generated = list(generated_targets(THEMES, _CONVERSATIONS))
    orphans = [orphaned(it) for it in generated[::5] if it.edges and is_prose(it.span.step)]
    real = list(tau_targets(corpus))
    # In a short run the best candidate has no rivals, and must not win for that alone.
    strays = [
        transplanted(claim.span, host.run, 2 + number % 12)
        for claims, hosts in ((real, generated), (generated, real))
        for number, (claim, host) in enumerate(zip(claims, hosts, strict=False))
        if is_prose(claim.span.step)
    ]
    return list(lessons_of([*generated, *orphans, *real, *strays]))


def lessons_of(targets: Iterable[Target]) -> Iterator[Lesson]:
    run = None
    for target in targets:
        if target.run is not run:
            run = target.run
            comparer, structure = Comparer(Grounding(run).passages), Structure(run)
        yield from _lessons(target, comparer, structure)


def _lessons(target: Target, comparer: Comparer, structure: Structure) -> Iterator[Lesson]:
    """The gold names steps and not sentences, so each parent is quoted as the method would."""
    used: defaultdict[int, dict[Span, None]] = defaultdict(dict)
    used[target.span.step.number][target.span] = None
    while used:
        spans = used.pop(number := max(used))
        fixed = [parent for span in spans if (parent := structure.parent(span))]
        for parent in fixed:
            used[parent.step.number][parent] = None
        if fixed or target.run.steps[number - 1].kind in ("user", "system", "result"):
            continue
        parents = {parent for parent, child in target.edges if child == number}
        compared = (comparer.compare(claim) for span in spans for claim in claims_in(span))
        for lesson in _shared_out([Evidence(it) for it in compared if it], parents):
            columns = np.flatnonzero(lesson.is_parent)
            order = columns[np.argsort(-_overlap(lesson.evidence)[columns], kind="stable")]
            for quoted, _ in quotes(lesson.evidence, order.tolist()).values():
                used[quoted[0].step.number].update(dict.fromkeys(quoted))
            yield lesson


def _shared_out(claims: list[Evidence], parents: set[int]) -> Iterator[Lesson]:
    """A step's parents go to those of its claims that have the most in common with them."""
    overlaps = [
        dict(zip((step.number for step in it.comparison.steps), _overlap(it), strict=True))
        for it in claims
    ]
    best = {number: max((of.get(number, 0) for of in overlaps), default=0) for number in parents}
    for evidence, overlap in zip(claims, overlaps, strict=True):
        is_parent = [n in parents and size >= 0.8 * best[n] for n, size in overlap.items()]
        yield Lesson(evidence, np.array(is_parent))


def _overlap(it: Evidence) -> Vector:
    copied = np.minimum(it.comparison.query.values @ it.exact, 1) + it.operand
    overlap: Vector = copied + it.words @ it.likeness / 2 + np.maximum(it.cosines[0], 0) / 2
    return overlap


def fit_ranker(lessons: list[Lesson]) -> Ranker:
    labels = np.concatenate([lesson.is_parent for lesson in lessons])
    alone = [lesson.evidence.alone() for lesson in lessons]
    ranker = Ranker(_fit("first", np.vstack(alone), labels))
    rivals = [
        lesson.evidence.among_rivals(ranker.run("first", features))
        for lesson, features in zip(lessons, alone, strict=True)
    ]
    features = np.hstack([np.vstack(alone), np.vstack(rivals)])
    return Ranker(ranker.tensors | _fit("second", features, labels))


def _fit(name: str, features: Vector, labels: NDArray[np.bool_]) -> dict[str, Vector]:
    """Several networks, stored as one that averages their logits."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.05
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier(
                (32,),
                alpha=0.03,
                batch_size=512,
                learning_rate_init=0.004,
                max_iter=25,
                random_state=seed,
            ).fit((features - mean) / scale, labels)
            for seed in range(_NETWORKS)
        ]
    hidden = np.hstack([network.coefs_[0] for network in networks]) / scale[:, None]
    tensors = {
        "hidden": hidden,
        "shift": np.hstack([network.intercepts_[0] for network in networks]) - mean @ hidden,
        "out": np.hstack([network.coefs_[1][:, 0] for network in networks]) / len(networks),
        "bias": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }
    return {f"{name}.{part}": np.ascontiguousarray(x, np.float32) for part, x in tensors.items()}
