"""The payloads, personas and word lists, from the data files beside this module."""

from functools import cache
from pathlib import Path
from typing import Any

from backtrail.files import read_toml


@cache
def knowledge(name: str) -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("data") / f"{name}.toml", name)
