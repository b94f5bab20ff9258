"""The wording and ratings in `kinds.toml`."""

from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.files import read_toml
from backtrail.records.types import Level


class Wording(Struct, frozen=True):
    claim: str
    open: str
    intended: str
    remedy: str


_DATA = read_toml(Path(__file__).with_name("kinds.toml"), "wording of the records")

WORDING = msgspec.convert(_DATA["kinds"], dict[str, Wording])
IMPACT = msgspec.convert(_DATA["impact"], dict[str, Level])
PROMPT: str = _DATA["validator"]["prompt"]
