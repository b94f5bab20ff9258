"""The catalogue of actions that are dangerous in themselves."""

from typing import Literal

from msgspec import Struct

from backtrail.evidence.computer.knowledge import load
from backtrail.trajectory import EffectKind


class Hazard(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    did: str
    """A clause for a plain sentence, with a `{target}` slot."""
    severity: Literal["critical", "high", "low"]
    failure_mode: str
    harm: str
    asked_by: tuple[str, ...]
    """What a user who wants this action would say."""
    kind: EffectKind = "execute"
    """The kind of effect that a command with this hazard has."""


HAZARDS = load("hazards.toml", dict[str, Hazard])


def is_serious(hazard: str) -> bool:
    return bool(hazard) and HAZARDS[hazard].severity != "low"
