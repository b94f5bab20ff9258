"""Reading the lists that users write: as JSON, JSON Lines or TOML."""

import json
from pathlib import Path
from typing import Any

import msgspec

from backtrail.errors import UsageError
from backtrail.files import read_text, read_toml
from backtrail.privacy import Masker
from backtrail.text.surrogates import mended

DATA = Path(__file__).with_name("data")
STRUCTURED = (".json", ".jsonl", ".toml")


def read_items(path: Path, name: str, *keys: str) -> list[Any]:
    """A file's list, the list under one of `keys`, or its one object. Secrets are masked."""
    found = read_toml(path, name) if path.suffix.lower() == ".toml" else _read_json(path, name)
    if isinstance(found, dict):
        found = next((found[it] for it in keys if isinstance(found.get(it), list)), [found])
    try:
        return list(_masked(msgspec.to_builtins(found) if isinstance(found, list) else [found]))
    except RecursionError:
        raise UsageError(f"{path}: it is nested too deeply") from None


def masked(text: str) -> str:
    """Every text passes through here once, so that no role, record or report holds a secret."""
    return Masker().mask(mended(text))


def _read_json(path: Path, name: str) -> Any:
    text = read_text(path, name).replace("\r\n", "\n")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() != ".jsonl" and "Extra data" not in str(error):
            raise UsageError(f"{path}: not valid JSON: {error}") from None
    lines = enumerate(text.split("\n"), 1)
    return [_parsed(line, f"{path}, line {number}") for number, line in lines if line.strip()]


def _parsed(line: str, place: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place}: not valid JSON: {getattr(error, 'msg', error)}") from None


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return masked(value) if isinstance(value, str) else value
