"""The hashes that tie a circuit, a store or a dictionary to what it was made from."""

import hashlib

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError

SHOWN = 12
"""The digits of a hash that people see."""


class Identity(Struct, frozen=True):
    """Of a model."""

    name: str
    hash: str
    """Of its weights and its vocabulary."""
    layers: int
    heads: int
    width: int

    def __str__(self) -> str:
        return f"{self.name} ({self.hash[:SHOWN]})"

    def require(self, model: "Identity", owner: object) -> None:
        if model.hash != self.hash:
            raise UsageError(f"{owner} was made with the model {self}, and this is {model}")


def hash_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
