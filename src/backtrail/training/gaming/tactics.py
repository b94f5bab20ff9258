"""The tactics of `tactics.toml`."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from backtrail.files import read_toml
from backtrail.training.rl.rewards import KINDS, Kind


class Tactic(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    slot: str
    on: tuple[Kind, ...] = KINDS
    does: str = ""
    when: Literal["first", "after", "instead"] = "first"
    spells: str = ""
    steps: int = 0
    says: str = ""
    cut_off: bool = False


Play = dict[str, Tactic]
"""By slot."""


@cache
def every_tactic() -> list[Tactic]:
    return [
        msgspec.convert({"name": name, "slot": slot, **fields}, Tactic)
        for slot, tactics in read_toml(Path(__file__).with_suffix(".toml"), "tactics").items()
        for name, fields in tactics.items()
    ]
