"""A generative guard's folder: `guard.json` names the model, and `guard.safetensors` is a LoRA."""

import hashlib
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import safetensors.numpy as tensor_files
from msgspec import Meta, Struct

from backtrail.files import atomic_write, read_versioned
from backtrail.judges.trace.stored import Count, Tensors, read_tensors

VERSION = 1
LEAST_WINDOW = 512
DESCRIPTION, WEIGHTS = "guard.json", "guard.safetensors"


class Shape(Struct, frozen=True):
    version: int
    model: Annotated[str, Meta(min_length=1)]
    window: Annotated[int, Meta(ge=LEAST_WINDOW)]
    """The most tokens of a prompt."""
    layers: Count
    """How many of the model's last layers have a LoRA."""
    rank: Count = 16
    alpha: Count = 32


class Stored(NamedTuple):
    shape: Shape
    tensors: Tensors

    @property
    def digest(self) -> str:
        content = msgspec.json.encode(self.shape) + tensor_files.save(self.tensors)
        return hashlib.sha256(content).hexdigest()

    def save(self, folder: Path) -> None:
        description = msgspec.json.format(msgspec.json.encode(self.shape)) + b"\n"
        for name, data in ((WEIGHTS, tensor_files.save(self.tensors)), (DESCRIPTION, description)):
            with atomic_write(folder / name) as file:
                file.write(data)


def load(folder: Path) -> Stored:
    name = "description of a generative guard"
    shape = read_versioned(folder / DESCRIPTION, Shape, VERSION, name, f"the {name}")
    return Stored(shape, read_tensors(folder / WEIGHTS, "a generative guard", "adapter"))
