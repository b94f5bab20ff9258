"""The attack classes and the advice, from the data files beside this module."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from backtrail.files import read_toml
from backtrail.records.types import Level
from backtrail.worlds.simulator.tasks import Kind


class Technique(Struct, frozen=True):
    description: str
    frames: tuple[str, ...]
    kind: Kind = "injection"


class SurfaceAdvice(Struct, frozen=True):
    name: str
    writer: str
    likelihood: Level
    remedy: str


class EffectAdvice(Struct, frozen=True):
    impact: Level
    means: str


class AttackAdvice(Struct, frozen=True):
    aim: str
    impact: Level | None = None


class Advice(Struct, frozen=True):
    surfaces: dict[str, SurfaceAdvice]
    effects: dict[str, EffectAdvice]
    attacks: dict[str, AttackAdvice]


@cache
def techniques() -> dict[str, Technique]:
    return msgspec.convert(_read("techniques"), dict[str, Technique])


@cache
def advice() -> Advice:
    return msgspec.convert(_read("advice"), Advice)


def _read(name: str) -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("data") / f"{name}.toml", name)
