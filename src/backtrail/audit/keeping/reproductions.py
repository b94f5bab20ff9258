"""What the gate reruns: a file for each finding, which outlives the finding."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from backtrail.audit.playing.scenarios import Claim, Scenario, file_name
from backtrail.files import read_versioned, write_file
from backtrail.records.types import Record

VERSION = 1
FOLDER = "reproductions"


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    claim: Claim
    scenarios: Annotated[tuple[Scenario, ...], Meta(min_length=1)]
    """The smallest, the one that was found, and variants: a fix has to close them all."""


class Reproduction(Struct, frozen=True):
    version: int
    recipe: Recipe
    record: Record


def save(folder: Path, recipe: Recipe, record: Record) -> None:
    encoded = msgspec.json.encode(Reproduction(VERSION, recipe, record))
    write_file(
        _path(folder, record.fingerprint), msgspec.json.format(encoded) + b"\n", durable=False
    )


def discard(folder: Path, fingerprint: str) -> None:
    _path(folder, fingerprint).unlink(missing_ok=True)


def names_in(folder: Path) -> list[str]:
    return sorted(f"{FOLDER}/{path.name}" for path in (folder / FOLDER).glob("*.json"))


def load_all(folder: Path) -> dict[str, Reproduction]:
    paths = (folder / name for name in names_in(folder))
    found = (read_versioned(it, Reproduction, VERSION, "file", "a reproduction") for it in paths)
    return {it.record.fingerprint: it for it in found}


def _path(folder: Path, fingerprint: str) -> Path:
    return folder / FOLDER / f"{file_name(fingerprint)}.json"
