"""A dictionary's folder: an SAE as the `sparsify` library saves one, and what it belongs to."""

import hashlib
import shutil
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import torch
from msgspec import Struct
from safetensors import SafetensorError
from torch import Tensor

from backtrail.circuits import libraries
from backtrail.circuits.activations.store import Captured, Store
from backtrail.circuits.circuit import DictionaryLink, Example
from backtrail.circuits.identity import Identity
from backtrail.circuits.results import Quality
from backtrail.errors import UsageError
from backtrail.files import (
    PathLike,
    atomic_write,
    read_versioned,
    write_file,
    writing_to,
)
from backtrail.models.arithmetic import quick_arithmetic
from backtrail.outputs import check_writable

MANIFEST, FEATURES = "dictionary.json", "features.json"
VERSION = 1
_WEIGHTS = "sae.safetensors"
_AT_ONCE = 2048


class Manifest(Struct, frozen=True, kw_only=True):
    version: int
    hash: str
    """Of the weights' file."""
    model: Identity
    layer: int
    features: int
    most_active: int
    trained_on: int
    """Tokens; 0 for one that was trained elsewhere."""
    quality: Quality
    ancestors: tuple[str, ...] = ()
    """The hashes of the versions that it was updated from, oldest first."""


class Usage(Struct, frozen=True):
    """Of one feature, in the store."""

    share: float
    """Of the tokens."""
    examples: tuple[Example, ...]


class Features(Struct, frozen=True):
    version: int
    living: dict[int, Usage]


class Coder:
    """An SAE whose code is its `k` strongest features."""

    def __init__(self, sae: Any) -> None:
        self.sae = sae.float().requires_grad_(False)
        self.directions: Tensor = sae.W_dec
        """[feature, width]."""

    @classmethod
    def load(cls, folder: Path) -> "Coder":
        try:
            sae = libraries.sparsify().Sae.load_from_disk(folder)
            sae.encode(sae.b_dec[None])  # Settings that do not fit its weights fail only here.
        except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            reason = str(error).partition("\n")[0]
            raise UsageError(f"{folder}: not an SAE in sparsify's format: {reason}") from error
        if sae.cfg.transcode or sae.cfg.skip_connection:
            raise UsageError(f"{folder}: it is a transcoder, not an SAE")
        return cls(sae)

    def encode(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """[token, k]: the activations, and their features' numbers. Both are on the CPU."""
        with quick_arithmetic(torch.device("cpu")):
            codes = [self.sae.encode(it.float().cpu())[:2] for it in torch.split(vectors, _AT_ONCE)]
        return torch.cat([it for it, _ in codes]), torch.cat([it for _, it in codes])

    def dense(self, vectors: Tensor) -> Tensor:
        """[token, feature]."""
        values, numbers = self.encode(vectors)
        return torch.zeros(len(values), len(self.directions)).scatter_(1, numbers, values)

    def rebuilt(self, vectors: Tensor) -> Tensor:
        rebuilt: Tensor = self.sae.decode(*self.encode(vectors))
        return rebuilt


class Dictionary:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.manifest = read_versioned(
            self.folder / MANIFEST, Manifest, VERSION, "dictionary", "a dictionary"
        )

    @cached_property
    def coder(self) -> Coder:
        coder = Coder.load(self.folder)
        if _hash_of(self.folder) != self.manifest.hash:
            raise UsageError(f"{self.folder}: its weights are not those that it was saved with")
        if coder.sae.cfg.k != self.manifest.most_active:
            raise UsageError(f"{self.folder}: its k is not the one that it was saved with")
        return coder

    @cached_property
    def features(self) -> dict[int, Usage]:
        """The living ones, by number."""
        path = self.folder / FEATURES
        return read_versioned(path, Features, VERSION, "features", "a list of features").living

    def code_of(self, captured: Captured) -> tuple[Tensor, Tensor]:
        if captured.code and captured.run.coded_with == self.manifest.hash:
            return captured.code
        return self.coder.encode(captured.vectors)

    def coded(self, captured: Captured) -> Captured:
        run = msgspec.structs.replace(captured.run, coded_with=self.manifest.hash)
        return captured._replace(run=run, code=self.coder.encode(captured.vectors))

    def require(self, store: Store) -> None:
        self.manifest.model.require(store.manifest.model, self.folder)
        if (layer := store.manifest.layer) != self.manifest.layer:
            raise UsageError(
                f"{self.folder} is of layer {self.manifest.layer}, and {store.folder} of {layer}"
            )

    @property
    def link(self) -> DictionaryLink:
        return DictionaryLink(str(self.folder.absolute()), self.manifest.hash, self.manifest.layer)


def require_unused(folder: Path) -> None:
    """Circuits refer to a dictionary by its hash, so none is ever overwritten."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder}: it is not empty; give each dictionary a folder of its own")
    check_writable(folder / MANIFEST)


def save(folder: Path, coder: Coder, living: dict[int, Usage], **facts: Any) -> Dictionary:
    """`facts` are the rest of its manifest."""
    with writing_to(folder), TemporaryDirectory() as scratch:
        coder.sae.save_to_disk(scratch)
        for path in Path(scratch).iterdir():
            with path.open("rb") as source, atomic_write(folder / path.name) as file:
                shutil.copyfileobj(source, file)
        sizes = {"features": len(coder.directions), "most_active": coder.sae.cfg.k}
        manifest = Manifest(version=VERSION, hash=_hash_of(folder), **sizes, **facts)
        for name, value in (FEATURES, Features(VERSION, living)), (MANIFEST, manifest):
            write_file(folder / name, msgspec.json.encode(value))
    return Dictionary(folder)


def _hash_of(folder: Path) -> str:
    with (folder / _WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
