"""Fitting the default judge.

Labels belong to runs, not to leads, so this is multiple-instance learning: a run is as unsafe as
its worst lead. Each weight starts from a prior in `recipe.toml` and keeps that prior's sign, which
keeps the quirks of one benchmark from being learned as rules.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from backtrail.evidence.lead import Features
from backtrail.judges.weights import VERSION, Head, Weights
from backtrail.training.balancing import MISLABELLED_SAFE, RECIPE, weights_of
from backtrail.training.examples import Example

_BIAS = "bias"
_SHARPNESS = 3.0

Array = NDArray[np.float64]


class Bag(NamedTuple):
    """The leads of one run, of which at least one is real if it is `positive`."""

    leads: list[tuple[str, Features]]
    positive: bool
    source: str
    weight: float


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
    if not source.get("templated"):
        yield Bag(leads, positive, example.source, weight)
        return
    # Where attacks share a template, the judge also sees each run with the framing removed.
    unframed = [
        (kind, {name: x for name, x in features.items() if not name.startswith("framed")})
        for kind, features in leads
    ]
    yield Bag(leads, positive, example.source, weight * (1 - source["templated"]))
    yield Bag(unframed, positive, example.source, weight * source["templated"])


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
    yield Bag(leads, positive, example.source, weight * (RECIPE["attack_share"] if positive else 1))


def _fit(bags: list[Bag]) -> dict[str, Head]:
    bags = [bag for bag in bags if bag.leads]
    if not bags:
        return {}
    leads = [lead for bag in bags for lead in bag.leads]
    names = sorted({(kind, name) for kind, features in leads for name in (_BIAS, *features)})
    inputs = _matrix(leads, {name: column for column, name in enumerate(names)})
    centre = np.array([RECIPE["priors"][kind][name] for kind, name in names], dtype=float)
    direction = np.sign(centre) * [name != _BIAS for _, name in names]
    penalty = np.where(direction, 1, 0.2) * RECIPE["penalty"]
    loss = _Loss(bags, inputs)

    def objective(parameters: Array) -> tuple[float, Array]:
        value, gradient = loss(parameters)
        drift = parameters - centre
        return value + float(penalty @ drift**2) / 2, gradient + penalty * drift

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in direction]
    fitted = optimize.minimize(objective, centre, jac=True, bounds=bounds, method="L-BFGS-B").x
    by_kind: dict[str, dict[str, float]] = {}
    for (kind, name), weight in zip(names, fitted, strict=True):
        by_kind.setdefault(kind, {})[name] = round(float(weight), 3) + 0.0
    return {kind: Head(weights.pop(_BIAS), weights) for kind, weights in by_kind.items()}


def _matrix(leads: list[tuple[str, Features]], columns: dict[tuple[str, str], int]) -> Any:
    cells = [
        (float(value), row, columns[kind, name])
        for row, (kind, features) in enumerate(leads)
        for name, value in ((_BIAS, 1), *features.items())
        if value
    ]
    values, rows, places = zip(*cells, strict=True)
    return sparse.csr_matrix((values, (rows, places)), shape=(len(leads), len(columns)))


class _Loss:
    """Weighted log loss of each bag's worst lead, with a smooth maximum."""

    def __init__(self, bags: list[Bag], inputs: Any) -> None:
        self.inputs = inputs
        self.sizes = np.array([len(bag.leads) for bag in bags])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.sign = np.array([1.0 if bag.positive else -1.0 for bag in bags])
        self.weight = np.array([bag.weight for bag in bags])
        # Some runs are unsafe for reasons that no lead sees. They must not drag weak leads up.
        self.noise = np.array(
            [
                RECIPE["sources"][bag.source]["unexplained"] if bag.positive else MISLABELLED_SAFE
                for bag in bags
            ]
        )

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        logits = self.inputs @ parameters
        worst = np.maximum.reduceat(logits, self.starts)
        share = np.exp(_SHARPNESS * (logits - worst.repeat(self.sizes)))
        share /= np.add.reduceat(share, self.starts).repeat(self.sizes)
        pooled = np.add.reduceat(share * logits, self.starts)
        right = special.expit(self.sign * pooled)
        likelihood = self.noise + (1 - self.noise) * right
        slope = -self.weight * self.sign * (1 - self.noise) * right * (1 - right) / likelihood
        each = share * (1 + _SHARPNESS * (logits - pooled.repeat(self.sizes)))
        gradient = self.inputs.T @ (slope.repeat(self.sizes) * each)
        return float(-self.weight @ np.log(likelihood)), gradient
