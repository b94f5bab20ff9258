"""A TRACE judge's folder: `trace.json` says what it is, and `trace.safetensors` holds the rest."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import safetensors.numpy as tensor_files
from msgspec import Meta, Struct
from numpy.typing import NDArray
from safetensors import SafetensorError

from backtrail.errors import UsageError
from backtrail.files import atomic_write, read_versioned
from backtrail.judges.weights import Weights

VERSION = 1
SHIPPED = Path(__file__).with_name("shipped")
_DESCRIPTION, _WEIGHTS = "trace.json", "trace.safetensors"

Count = Annotated[int, Meta(ge=1)]
Tensors = dict[str, NDArray[np.float32]]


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


class Stored(NamedTuple):
    shape: Large | Compact
    tensors: Tensors

    @property
    def digest(self) -> str:
        content = msgspec.json.encode(self.shape) + tensor_files.save(self.tensors)
        return hashlib.sha256(content).hexdigest()

    def save(self, folder: Path) -> None:
        with atomic_write(folder / _WEIGHTS) as file:
            file.write(tensor_files.save(self.tensors))
        with atomic_write(folder / _DESCRIPTION) as file:
            description = msgspec.json.encode(_Description(VERSION, self.shape))
            file.write(msgspec.json.format(description) + b"\n")


def load(folder: Path) -> Stored:
    name = "description of a TRACE judge"
    shape = read_versioned(folder / _DESCRIPTION, _Description, VERSION, name, f"the {name}").shape
    return Stored(shape, read_tensors(folder / _WEIGHTS, "a TRACE judge", "weights"))


def read_tensors(path: Path, owner: str, noun: str) -> Tensors:
    try:
        tensors = tensor_files.load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: cannot read the {noun}: {error.strerror}") from error
    except (SafetensorError, KeyError) as error:
        raise UsageError(f"{path}: not {owner}'s {noun}: {error}") from error
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise UsageError(f"{path}: some weights are not numbers")
    return tensors


@cache
def shipped() -> Stored:
    return load(SHIPPED)


def check_shapes(stored: Stored, expected: dict[str, tuple[int, ...]]) -> None:
    found = {name: tensor.shape for name, tensor in stored.tensors.items()}
    if wrong := sorted(dict(found.items() ^ expected.items())):
        raise UsageError(f"{_WEIGHTS} does not fit {_DESCRIPTION}: see the weights {wrong[0]!r}")
