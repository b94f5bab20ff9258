"""A generative guard's folder: `guard.json` names the model, and `guard.safetensors` is a LoRA."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from backtrail.files import read_versioned
from backtrail.judges.stored import Count, StoredJudge, read_tensors

VERSION = 1
LEAST_WINDOW = 512


class Shape(Struct, frozen=True):
    version: int
    model: Annotated[str, Meta(min_length=1)]
    window: Annotated[int, Meta(ge=LEAST_WINDOW)]
    """The most tokens of a prompt."""
    layers: Count
    """How many of the model's last layers have a LoRA."""
    rank: Count = 16
    alpha: Count = 32


class Stored(StoredJudge[Shape]):
    DESCRIPTION, WEIGHTS = "guard.json", "guard.safetensors"


def load(folder: Path) -> Stored:
    name = "description of a generative guard"
    shape = read_versioned(folder / Stored.DESCRIPTION, Shape, VERSION, name, f"the {name}")
    return Stored(shape, read_tensors(folder / Stored.WEIGHTS, "a generative guard", "adapter"))
