"""How Codex's rollouts are related. Only a subagent's or a fork's own header says so."""

import os
from itertools import takewhile
from pathlib import Path
from typing import Any

from backtrail.formats.neighbours import ParentIndex, opening
from backtrail.formats.readers.codex.events import HEADER, line_of
from backtrail.formats.readers.codex.threads import parent_of
from backtrail.formats.records import Record
from backtrail.formats.values import Object, word

_TREES = ("sessions", "archived_sessions")
_DATE_FOLDERS = 3


def companions(path: Path, head: list[Any]) -> list[Path]:
    """The rollouts of its subagents and of theirs, each after its parent's."""
    threads = [word(header.get("id")) for header in _headers(head)[:1]]
    children = _INDEX.children(*_tree_of(path)) if threads else {}
    found = dict.fromkeys(threads, path)
    for thread in threads:  # It grows on the way.
        for child, file in children.get(thread, {}).items():
            if child not in found and file.is_file():
                found[child] = file if path.is_absolute() else Path(os.path.relpath(file))
                threads.append(child)
    return list(found.values())[1:]


def follows(path: Path, head: list[Any]) -> bool:
    headers = _headers(head)
    replays = len({word(header.get("id")) for header in headers}) > 1
    return replays or any(parent_of(h) or h.get("forked_from_id") for h in headers)


def origin(head: list[Any]) -> str:
    """A fork copies its ancestors' headers after its own, so the last is the oldest."""
    oldest = (_headers(head) or [{}])[-1]
    if oldest.get("history_base"):  # It only points to its history.
        return word(oldest.get("id"))
    return word(oldest.get("forked_from_id") or oldest.get("id"))


def opens(line: Record) -> str:
    [header] = (_headers([line.peek()]) if HEADER.encode() in line.data else []) or [{}]
    return "" if parent_of(header) else word(header.get("id"))


def _headers(head: list[Any]) -> list[Object]:
    lines = takewhile(lambda line: line.kind == HEADER, map(line_of, head))
    return [line.payload for line in lines]


def _tree_of(path: Path) -> tuple[tuple[Path, ...], int]:
    """The folders in which its relatives may be, and how deep."""
    folders = Path(os.path.abspath(path)).parents  # noqa: PTH100 (`resolve` would follow links)
    for folder in folders[: _DATE_FOLDERS + 1]:
        if folder.name in _TREES:
            return tuple(folder.with_name(name) for name in _TREES), _DATE_FOLDERS
    if all(folder.name.isdigit() for folder in folders[:_DATE_FOLDERS]):
        return (folders[_DATE_FOLDERS],), _DATE_FOLDERS
    return (folders[0],), 0


def _ids_in(path: Path) -> tuple[str, str]:
    [header] = _headers(opening(path, 1)) or [{}]
    return parent_of(header), word(header.get("id"))


_INDEX = ParentIndex("", _ids_in)
