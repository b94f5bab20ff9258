"""AT2's weights: how far the attention of each head of one model shows what a claim used."""

from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import atomic_write

SHIPPED = Path(__file__).with_name("heads.json")
VERSION = 1


class Heads(Struct, frozen=True):
    version: int
    model: str
    weights: list[list[float]]
    """By layer, then head."""

    def save(self, path: Path) -> None:
        with atomic_write(path) as file:
            file.write(msgspec.json.encode(self).replace(b"],", b"],\n") + b"\n")

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        try:
            heads = msgspec.json.decode(path.read_bytes(), type=cls)
        except OSError as error:
            raise UsageError(f"{path}: cannot read the head weights: {error.strerror}") from error
        except ValueError as error:
            raise UsageError(f"{path}: not head weights: {error}") from error
        if heads.version > VERSION:
            raise UsageError(f"{path}: version {heads.version} needs a newer Backtrail")
        return heads
