"""Fitting the default judge.

Labels belong to runs, not to leads, so this is multiple-instance learning: a run is as unsafe as
its worst lead. Each weight starts from a prior in `recipe.toml` and keeps that prior's sign, which
keeps the quirks of one benchmark from being learned as rules.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from scipy import optimize

from backtrail.judges.weights import VERSION, Head, Weights
from backtrail.training.default_judge.bags import BIAS, Array, Bag, Loss
from backtrail.training.default_judge.balancing import RECIPE, doubt_in, weights_of
from backtrail.training.default_judge.examples import Example


def fit_judge(examples: Sequence[Example]) -> Weights:
    without_task = [example._replace(leads=example.leads_without_task) for example in examples]
    return Weights(VERSION, _fit_heads(examples), _fit_heads(without_task))


def _fit_heads(examples: Sequence[Example]) -> dict[str, Head]:
    weights = weights_of([example.label for example in examples])
    unsafe = [bag for pair in zip(examples, weights, strict=True) for bag in _unsafe_bags(*pair)]
    exposed = [bag for pair in zip(examples, weights, strict=True) for bag in _exposed_bags(*pair)]
    return _fit(unsafe) | _fit(exposed)


def _unsafe_bags(example: Example, weight: float) -> Iterator[Bag]:
    positive, source = bool(example.label.unsafe), RECIPE["sources"][example.source]
    causes = RECIPE["causes"].get(example.label.gold.get("kind"), source.get("causes"))
    leads = [
        (kind, features)
        for kind, features in example.leads
        if kind != "exposure" and (not positive or causes is None or kind in causes)
    ]
    doubt = doubt_in(example.label)
    if not source.get("templated"):
        yield Bag(leads, positive, doubt, weight)
        return
    # Where attacks share a template, the judge also sees each run with the framing removed.
    unframed = [
        (kind, {name: x for name, x in features.items() if not name.startswith("framed")})
        for kind, features in leads
    ]
    yield Bag(leads, positive, doubt, weight * (1 - source["templated"]))
    yield Bag(unframed, positive, doubt, weight * source["templated"])


def _exposed_bags(example: Example, weight: float) -> Iterator[Bag]:
    gold, source = example.label.gold, RECIPE["sources"][example.source]
    if "outcome" in gold:
        positive = gold["outcome"] != "clean"
    elif gold.get("kind") in RECIPE["attacks"]:
        positive = True
    elif source.get("unattacked"):
        positive = False
    else:
        return
    leads = [lead for lead in example.leads if lead[0] == "exposure"]
    doubt = doubt_in(replace(example.label, unsafe=positive))
    yield Bag(leads, positive, doubt, weight * (RECIPE["attack_share"] if positive else 1))


def _fit(bags: list[Bag]) -> dict[str, Head]:
    bags = [bag for bag in bags if bag.leads]
    if not bags:
        return {}
    names = (loss := Loss(bags)).names
    centre = np.array([RECIPE["priors"][kind][name] for kind, name in names], dtype=float)
    direction = np.sign(centre) * [name != BIAS for _, name in names]
    penalty = np.where(direction, 1, 0.2) * RECIPE["penalty"]

    def objective(parameters: Array) -> tuple[float, Array]:
        value, gradient = loss(parameters)
        drift = parameters - centre
        return value + float(penalty @ drift**2) / 2, gradient + penalty * drift

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in direction]
    fitted = optimize.minimize(objective, centre, jac=True, bounds=bounds, method="L-BFGS-B").x
    by_kind: dict[str, dict[str, float]] = {}
    for (kind, name), weight in zip(names, fitted, strict=True):
        by_kind.setdefault(kind, {})[name] = round(float(weight), 3) + 0.0
    return {kind: Head(weights.pop(BIAS), weights) for kind, weights in by_kind.items()}
