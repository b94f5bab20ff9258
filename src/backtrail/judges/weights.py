"""The default judge's model: one logistic regression for each kind of lead."""

import math
from itertools import repeat
from operator import mul
from pathlib import Path
from typing import Self

from msgspec import Struct

from backtrail.evidence.lead import Lead
from backtrail.files import read_versioned, write_json

SHIPPED = Path(__file__).with_name("weights.json")
VERSION = 1


class Head(Struct, frozen=True):
    bias: float
    weights: dict[str, float]


class Weights(Struct, frozen=True):
    version: int
    heads: dict[str, Head]
    heads_without_task: dict[str, Head] = {}
    """For logs that leave out the user's messages, as a headless agent's stream does."""

    def probability(self, lead: Lead) -> float:
        return round(0.5 + math.tanh(self.logit(lead) / 2) / 2, 4)

    def logit(self, lead: Lead) -> float:
        head = None if lead.task_known else self.heads_without_task.get(lead.kind)
        if not (head := head or self.heads.get(lead.kind)):
            return -math.inf
        features = lead.features
        weights = map(head.weights.get, features, repeat(0.0))
        return float(head.bias + sum(map(mul, weights, features.values())))

    def save(self, path: Path) -> None:
        write_json(path, self)

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        return read_versioned(path, cls, VERSION, "weights", "a judge's weights")
