"""AT2's weights: how far the attention of each head of one model shows what a claim used."""

from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from backtrail.files import read_versioned, write_file

SHIPPED = Path(__file__).with_name("heads.json")
VERSION = 1


class Heads(Struct, frozen=True):
    version: int
    model: str
    weights: list[list[float]]
    """By layer, then head."""

    def save(self, path: Path) -> None:
        write_file(path, msgspec.json.encode(self).replace(b"],", b"],\n") + b"\n")

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        return read_versioned(path, cls, VERSION, "head weights", "head weights")
