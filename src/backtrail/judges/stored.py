"""A trained judge's folder: a JSON file says what it is, and a safetensors file holds the rest."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Generic, TypeVar

import msgspec
import numpy as np
import safetensors.numpy as tensor_files
from msgspec import Meta
from numpy.typing import NDArray
from safetensors import SafetensorError

from backtrail.errors import UsageError
from backtrail.files import write_file, write_json

Count = Annotated[int, Meta(ge=1)]
Tensors = dict[str, NDArray[np.float32]]
Shape = TypeVar("Shape")


@dataclass(frozen=True)
class StoredJudge(Generic[Shape]):
    DESCRIPTION: ClassVar[str]
    WEIGHTS: ClassVar[str]

    shape: Shape
    tensors: Tensors

    @property
    def digest(self) -> str:
        content = msgspec.json.encode(self.shape) + tensor_files.save(self.tensors)
        return hashlib.sha256(content).hexdigest()

    def save(self, folder: Path) -> None:
        write_file(folder / self.WEIGHTS, tensor_files.save(self.tensors))
        write_json(folder / self.DESCRIPTION, self._described())

    def _described(self) -> object:
        return self.shape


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
