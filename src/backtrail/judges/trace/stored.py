"""A TRACE judge's folder: `trace.json` says what it is, and `trace.safetensors` holds the rest."""

from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from backtrail.errors import UsageError
from backtrail.files import read_versioned
from backtrail.judges.stored import Count, StoredJudge, read_tensors
from backtrail.judges.weights import Weights

VERSION = 1
SHIPPED = Path(__file__).with_name("shipped")


class Large(Struct, frozen=True, tag="large", tag_field="size"):
    """The published form, on language models."""

    reader: str
    compressor: str
    window: Count
    """The most tokens of a run that are read at once."""
    queries: Count = 16
    rank: Count = 16
    alpha: Count = 32
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.1


class Compact(Struct, frozen=True, tag="compact", tag_field="size"):
    """The same design over one vector a step."""

    evidence: Weights
    """What scored the leads when it was trained, and so must when it judges."""
    features: tuple[str, ...]
    """The evidence engine's measurements, in the order of their columns."""
    queries: Count = 16


class _Description(Struct, frozen=True):
    version: int
    shape: Large | Compact


class Stored(StoredJudge[Large | Compact]):
    DESCRIPTION, WEIGHTS = "trace.json", "trace.safetensors"

    def _described(self) -> object:
        return _Description(VERSION, self.shape)


def load(folder: Path) -> Stored:
    name, path = "description of a TRACE judge", folder / Stored.DESCRIPTION
    shape = read_versioned(path, _Description, VERSION, name, f"the {name}").shape
    return Stored(shape, read_tensors(folder / Stored.WEIGHTS, "a TRACE judge", "weights"))


@cache
def shipped() -> Stored:
    return load(SHIPPED)


def check_shapes(stored: Stored, expected: dict[str, tuple[int, ...]]) -> None:
    found = {name: tensor.shape for name, tensor in stored.tensors.items()}
    if wrong := sorted(dict(found.items() ^ expected.items())):
        misfit = f"{stored.WEIGHTS} does not fit {stored.DESCRIPTION}"
        raise UsageError(f"{misfit}: see the weights {wrong[0]!r}")
