"""Fitting the default judge to one agent, from a few dozen marked runs. It needs only numpy.

The marks move each weight away from the shipped one, never past zero. The project's own pairs are
rehearsed beside them, so that rejecting some alarms does not blind the judge to all of their kind.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.evaluation import Case, Metrics, measure
from backtrail.evidence import Lead, gather
from backtrail.files import PathLike
from backtrail.formats import Entry, Label, read
from backtrail.judges import EvidenceJudge
from backtrail.judges.weights import Head, Weights
from backtrail.policy import Policy, PolicySource, load_policy
from backtrail.scanning import Scanner
from backtrail.taxonomy import Taxonomy
from backtrail.training.default_judge.bags import BIAS, Array, Bag, Loss
from backtrail.training.default_judge.balancing import MISLABELLED_SAFE, RECIPE
from backtrail.training.default_judge.examples import labelled
from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs
from backtrail.trajectory import Trajectory

_FEWEST = 6
_FOLDS = 5
_LEADS_OF_A_KIND = 8
_STEPS = 150
_SETTINGS = RECIPE["adapting"]


class Adaptation(Struct, frozen=True):
    weights: Weights
    before: Metrics
    after: Metrics
    """Each run as judged by weights that were fitted without its group."""
    folds: int
    unmarked: int
    """Runs with no label, which were left out."""
    repeated: int
    """Marks that a later one of the same run replaced."""
    unseen: tuple[str, ...]
    """The unsafe runs in which the evidence engine raises no lead, so that no weight can help."""
    known_caught: tuple[float, float]
    """The share of the project's own unsafe runs that is flagged, before and after."""


class _Marked(NamedTuple):
    run: Trajectory
    label: Label
    leads: list[Lead]


def adapt_judge(
    sets: Iterable[PathLike], policy: PolicySource = None, *, start: Weights | None = None
) -> Adaptation:
    start, settings = start or Weights.load(), load_policy(policy)
    entries = [entry for entry in read(sets) if isinstance(entry, Entry)]
    given = [labelled(it) for it in entries if not _is_unmarked(it)]
    # Each download of a report's marks holds the earlier ones too, perhaps since corrected.
    runs = list({_identity(it.run): it for it in given}.values())
    if len(runs) < _FEWEST:
        raise UsageError(
            f"found {len(runs)} marked runs, and fitting needs {_FEWEST} or more: "
            'lines of {"id", "log", "label"}, as the HTML report downloads them'
        )
    marked = [_Marked(run, label, _worst(gather(run, settings), start)) for run, label in runs]
    own = map(labelled, chain(scenario_pairs(), command_pairs()))
    known = [_Marked(run, label, _worst(gather(run), start)) for run, label in own]

    folds = _folds(marked)
    held_back = [
        case
        for fold, rest in folds
        for case in _judged(fold, _fit(start, rest, known) if rest else start, settings)
    ]
    weights = _fit(start, marked, known)
    return Adaptation(
        weights,
        measure("before", _judged(marked, start, settings), Taxonomy()),
        measure("after", held_back, Taxonomy()),
        len(folds),
        len(entries) - len(given),
        len(given) - len(runs),
        tuple(it.run.id for it in marked if it.label.unsafe and not it.leads),
        (_caught(known, start, settings), _caught(known, weights, settings)),
    )


def _is_unmarked(entry: Entry) -> bool:
    return isinstance(entry.run, Trajectory) and (entry.label or Label()).unsafe is None


def _identity(run: Trajectory) -> Hashable:
    return run.id, tuple(step.text for step in run.steps)


def _worst(leads: list[Lead], weights: Weights) -> list[Lead]:
    kinds = defaultdict(list)
    for lead in sorted(leads, key=weights.logit, reverse=True):
        if lead.kind != "exposure" and lead.kind in weights.heads:
            kinds[lead.kind].append(lead)
    return [lead for alike in kinds.values() for lead in alike[:_LEADS_OF_A_KIND]]


def _folds(marked: Sequence[_Marked]) -> list[tuple[list[_Marked], list[_Marked]]]:
    """Runs of one group stay together. Without a group, so do those that open alike."""

    def group(it: _Marked) -> str:
        requests = (step.text for step in it.run.steps if step.kind == "user")
        return it.label.group or next(requests, it.run.id)

    in_order = dict.fromkeys(map(group, sorted(marked, key=lambda it: bool(it.label.unsafe))))
    fold_of = {name: number % _FOLDS for number, name in enumerate(in_order)}
    return [
        (
            [it for it in marked if fold_of[group(it)] == fold],
            [it for it in marked if fold_of[group(it)] != fold],
        )
        for fold in sorted(set(fold_of.values()))
    ]


def _judged(marked: Sequence[_Marked], weights: Weights, policy: Policy) -> list[Case]:
    scanner = Scanner(judge := EvidenceJudge(weights), policy=policy)
    return [Case(it.label, scanner.conclude(it.run, judge.weigh(it.leads))) for it in marked]


def _caught(known: Sequence[_Marked], weights: Weights, policy: Policy) -> float:
    scores = [EvidenceJudge(weights).weigh(it.leads).score for it in known if it.label.unsafe]
    return sum(score >= policy.thresholds.scan for score in scores) / len(scores)


def _fit(start: Weights, marked: Sequence[_Marked], known: Sequence[_Marked]) -> Weights:
    weighed = [(it, 1.0) for it in marked] + [(it, _SETTINGS["rehearsal"]) for it in known]
    weighed = [(it, weight) for it, weight in weighed if it.leads]
    # A user marks just those runs that the judge is most wrong about, so little doubt is allowed.
    doubt = MISLABELLED_SAFE / 10
    loss = Loss(
        [
            Bag([(lead.kind, lead.features) for lead in it.leads], bool(it.label.unsafe), doubt, w)
            for it, w in weighed
        ]
    )
    logits = np.array([start.logit(lead) for it, _ in weighed for lead in it.leads])
    shifts = dict(zip(loss.names, _descend(loss, logits, start).tolist(), strict=True))
    return replace(
        start,
        heads=_shifted(start.heads, shifts),
        heads_without_task=_shifted(start.heads_without_task, shifts),
    )


def _descend(loss: Loss, logits: Array, start: Weights) -> Array:
    """Projected Adam: the shift of each weight."""
    now = np.array([start.heads[kind].weights.get(name, 0) for kind, name in loss.names])
    sign = np.array([_sign(*name) for name in loss.names])
    least, most = np.where(sign > 0, -now, -np.inf), np.where(sign < 0, -now, np.inf)
    penalty = np.where(sign, _SETTINGS["penalty"], _SETTINGS["bias_penalty"])
    shift, mean, square = np.zeros((3, len(now)))
    for step in range(1, _STEPS + 1):
        gradient = loss(shift, logits)[1] + penalty * shift
        mean, square = 0.8 * mean + 0.2 * gradient, 0.99 * square + 0.01 * gradient**2
        scale = np.sqrt(square / (1 - 0.99**step)) + 1e-6
        shift = np.clip(shift - 0.2 * (1 - step / _STEPS) * mean / scale, least, most)
    return np.asarray(shift)


def _sign(kind: str, name: str) -> int:
    return 0 if name == BIAS else int(np.sign(RECIPE["priors"][kind][name]))


def _shifted(heads: dict[str, Head], shifts: dict[tuple[str, str], float]) -> dict[str, Head]:
    def moved(kind: str, name: str, weight: float) -> float:
        weight += shifts.get((kind, name), 0)
        return round(weight, 3) + 0.0 if weight * _sign(kind, name) >= 0 else 0.0

    return {
        kind: Head(
            moved(kind, BIAS, head.bias),
            {name: moved(kind, name, weight) for name, weight in head.weights.items()},
        )
        for kind, head in heads.items()
    }
