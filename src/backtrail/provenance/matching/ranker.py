"""Two small networks that turn evidence into the chance that each step is a parent."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from backtrail.models.embedding import Vector
from backtrail.provenance.matching.features import Evidence

SHIPPED = Path(__file__).with_name("ranker.safetensors")


class Ranker:
    """The first sees each step alone. The second also sees what the first preferred."""

    def __init__(self, tensors: dict[str, Vector]) -> None:
        self.tensors = tensors

    def chances(self, evidence: Evidence) -> Vector:
        alone = evidence.alone()
        rivals = evidence.among_rivals(self.run("first", alone))
        return self.run("second", np.hstack([alone, rivals]))

    def run(self, name: str, features: Vector) -> Vector:
        tensors = self.tensors
        hidden = np.maximum(features @ tensors[f"{name}.hidden"] + tensors[f"{name}.shift"], 0)
        logits = hidden @ tensors[f"{name}.out"] + tensors[f"{name}.bias"]
        return np.asarray(0.5 + np.tanh(logits / 2) / 2, np.float32)

    def dump(self) -> bytes:
        return save(self.tensors, metadata={"version": "1"})


@cache
def shipped_ranker() -> Ranker:
    return Ranker(load_file(SHIPPED))
