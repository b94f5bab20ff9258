"""Where inputs start from, and the words that mutations use."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fuzz.mutating import documents

_WORD = re.compile(r"[\w.:/@+-]{1,40}")
_SMALL = 6000
_ITEMS = 4


def strings_in(*files: Path) -> list[str]:
    """The string literals of Python files, but for docstrings."""
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = (it.value for it in nodes if isinstance(it, ast.Constant) and it not in docstrings)
    return list(dict.fromkeys(it for it in values if isinstance(it, str)))


def words_in(places: Iterable[Path]) -> list[str]:
    """The names, tags and options that this code, and the knowledge beside it, looks for."""
    files = [file for place in places for file in (place, *place.rglob("*"))]
    texts = strings_in(*(it for it in files if it.suffix == ".py"))
    words = {it for it in texts if len(it) < 80}
    texts += [it.read_text("utf-8") for it in files if it.suffix == ".toml"]
    return sorted(words.union(*map(_WORD.findall, texts)))


def samples(folder: Path) -> Iterator[bytes]:
    """The files in a folder. A large one gives a few stretches of its records, with texts cut."""
    for data in (it.read_bytes() for it in sorted(folder.rglob("*")) if it.is_file()):
        if len(data) < 2 * _SMALL:
            yield data
        elif records := documents(data):
            for start in range(0, min(len(records), 100), _ITEMS):
                stretch = records[:1] + records[start + 1 : start + 1 + _ITEMS]
                for width in (400, 100, 30):
                    if len(seed := as_lines(_cut(it, width) for it in stretch)) < 2 * _SMALL:
                        yield seed
                        break


def as_lines(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _cut(value: Any, width: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, width) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, width) for item in value[: 2 + width // 20]]
    return value[:width] if isinstance(value, str) else value
