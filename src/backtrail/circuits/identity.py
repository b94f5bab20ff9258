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
    settings: str = ""
    """A hash of its chat template, and of the settings that shape its arithmetic.

    Empty in a file that was saved without one, which then fits any.
    """

    def __str__(self) -> str:
        return f"{self.name} ({self.hash[:SHOWN]})"

    def require(self, model: "Identity", owner: object) -> None:
        if model.hash != self.hash:
            raise UsageError(f"{owner} was made with the model {self}, and this is {model}")
        if self.is_set_up_unlike(model):
            raise UsageError(f"{owner} was made with another config or chat template of {self}")

    def is_set_up_unlike(self, model: "Identity") -> bool:
        return bool(self.settings and model.settings) and self.settings != model.settings


def hash_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
