"""The search, from start to end."""

from collections.abc import Iterator
from random import Random

from msgspec.structs import asdict
from torch import Tensor

from backtrail.circuits.circuit import VERSION, Circuit, Feature, Head, Member
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.patching.mediation import effects_of
from backtrail.circuits.patching.trial import Trial
from backtrail.circuits.search.features import screen_by_features
from backtrail.circuits.search.narrowing import narrowed
from backtrail.circuits.search.refining import Paths
from backtrail.circuits.search.validating import NEEDED, at_random, measured

_SPARE = 1.25
"""Candidates for each head that may be kept."""
_FEATURES_SHOWN = 12


def search(trial: Trial, most: int, dictionary: Dictionary | None, randoms: int) -> Circuit:
    study = trial.study("screening")
    slopes = study.slopes()
    by_features = screen_by_features(study, dictionary) if dictionary else None
    candidates = narrowed(
        study, by_features.heads if by_features else slopes[:, :-1], round(most * _SPARE)
    )
    study.stage = "patching paths"
    paths = Paths(study, candidates)
    study.stage = "ablating"
    losses = study.total_effects(candidates, study.only(candidates))
    strengths = _confirmed(candidates, paths.flows(), losses, most)
    heads = list(strengths)
    study.stage = "measuring effects"
    effects, edges = list(effects_of(study, heads, slopes)), paths.edges(heads)

    unseen, random = trial.study("on unseen prompts", unseen=True), Random(trial.seed)
    measures, necessities = measured(unseen, heads, random)
    unseen.stage = "random subgraphs"
    return Circuit(
        version=VERSION,
        model=study.network.identity,
        task=trial.task,
        task_hash=trial.task.hash,
        tools_hash=trial.task.tools_hash,
        dictionary=dictionary.link if dictionary else None,
        seed=trial.seed,
        prompts=(study.size, unseen.size),
        ability=trial.ability(unseen),
        members=tuple(
            Member(**asdict(effect), strength=strengths[head], necessity=round(necessity, 4))
            for head, effect, necessity in zip(heads, effects, necessities.tolist(), strict=True)
        ),
        edges=tuple(edges),
        measures=measures,
        random=tuple(at_random(unseen, len(heads), random) for _ in range(randoms)),
        screen=tuple(tuple(round(it, 4) for it in row) for row in slopes.tolist()),
        features=tuple(_features(by_features.effects, dictionary))
        if by_features and dictionary
        else (),
    )


def _confirmed(
    candidates: list[Head], flows: Tensor, losses: Tensor, most: int
) -> dict[Head, float]:
    """Strength is the mean of what a head sends on, and what the candidates lose without it."""
    strengths = dict(zip(candidates, ((flows + losses.abs()) / 2).tolist(), strict=True))
    first, *rest = sorted(strengths, key=strengths.__getitem__, reverse=True)
    kept = [first, *(it for it in rest if strengths[it] >= NEEDED)]
    return {it: round(strengths[it], 4) for it in kept[:most]}


def _features(effects: Tensor, dictionary: Dictionary) -> Iterator[Feature]:
    for number in effects.abs().argsort(descending=True)[:_FEATURES_SHOWN].tolist():
        usage = dictionary.features.get(number)
        if effect := round(float(effects[number]), 4):
            yield Feature(number, effect, usage.examples if usage else ())
