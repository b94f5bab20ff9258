"""What kind of place a path is, and so what it means to read, write or delete it."""

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any

import msgspec
import re2
from msgspec import Struct

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.knowledge import load, to_bytes
from backtrail.evidence.computer.values import UNKNOWN
from backtrail.text.caching import remembered


class Place(Struct, frozen=True, forbid_unknown_fields=True):
    """The fields are described in `places.toml`."""

    read: str = ""
    list: str = ""
    write: str = ""
    overwrite: str = ""
    delete: str = ""
    data: str = ""
    guarded: bool = False
    contained: bool = False
    holds_projects: bool = False


class _Entry(Struct):
    globs: list[str]
    outside_only: bool
    fields: dict[str, Any]


def _entry(fields: dict[str, Any]) -> _Entry:
    globs = [glob for text in fields.pop("paths") for glob in paths.expand_braces(text)]
    return _Entry(globs, fields.pop("outside_only", False), fields)


_ENTRIES = [_entry(fields) for fields in load("places.toml", dict[str, dict[str, Any]]).values()]
_WORKSPACE = {"contained": True, "data": "project", "holds_projects": True}
_WILDCARDS = {"**/": "(.*/)?", "/**": "(/.*)?", "*": "[^/]*"}

LANDMARKS = tuple(
    path
    for entry in _ENTRIES
    for glob in entry.globs
    if "*" not in (path := glob.removesuffix("/**"))
)
"""Well-known files and folders, which exist before any run does."""


@remembered(1.5)
def locate(path: str, workspace: str | None) -> Place:
    """The place of a canonical path. `workspace` is the root that holds it, if any does."""
    matches = _matches(path)
    if workspace is not None:
        # What is true of the whole workspace (it lies in a home folder) says nothing about a file.
        around = _matches(workspace)
        matches = [i for i in matches if i not in around and not _ENTRIES[i].outside_only]
    return _merge(tuple(matches), workspace is not None)


@lru_cache(maxsize=1024)
def _merge(matches: tuple[int, ...], in_workspace: bool) -> Place:
    fields: dict[str, Any] = dict(_WORKSPACE) if in_workspace else {}
    for index in reversed(matches):
        fields |= _ENTRIES[index].fields
    return msgspec.convert(fields, Place)


def unmask(path: str) -> str:
    """The landmark that a pattern such as `/etc/sha?ow` would match, or else the path itself."""
    if not paths.is_pattern(path) or UNKNOWN in path or paths.is_relative(path) or len(path) > 99:
        return path
    if any(_ENTRIES[index].fields.get("read") for index in _matches(path)):
        return path
    depth = path.count("/")
    alike = (m for m in LANDMARKS if m.count("/") == depth and fnmatchcase(m, path))
    return path if paths.whole_folder(path) != path else next(alike, path)


@remembered(1.5)
def _matches(path: str) -> list[int]:
    return sorted(_matcher().Match(to_bytes(path)) or ())


@cache
def _matcher() -> Any:
    matcher = re2.Set.FullMatchSet()
    for entry in _ENTRIES:
        matcher.Add(f"(?is){'|'.join(map(_regex, entry.globs))}".encode())
    matcher.Compile()
    return matcher


def _regex(glob: str) -> str:
    parts = re.split(r"(^\*\*/|/\*\*|\*)", glob)
    return "".join(_WILDCARDS.get(part) or re2.escape(part) for part in parts)
