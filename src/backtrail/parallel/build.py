"""Telling one installation of Backtrail from another."""

import hashlib
from functools import cache
from pathlib import Path

from backtrail import formats


@cache
def build_id() -> str:
    """Changes with anything that could change a result: code, data, weights or added readers."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(repr(formats.plugin_versions()).encode())
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".toml", ".json", ".safetensors"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
