"""What an audit rested on, so that the gate can tell when its result has gone stale."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import read_text, read_versioned, write_json
from backtrail.rubrics.files import DATA
from backtrail.rubrics.loading import task_files
from backtrail.rubrics.roles.casting import label_of

INPUTS = "rubric-audit.json"
PREFIX = "rubric:"
"""Of each fingerprint."""
VERSION = 1
_ROLES = ("generator", "attacker", "judge", "oracle", "second_oracle")


class Inputs(Struct, frozen=True, kw_only=True):
    version: int
    built_in: str
    """A digest of Backtrail's own tasks, rubrics, prompts and strategies."""
    files: dict[str, str]
    """The digest of each of the user's, by its path from the audit's folder."""
    roles: dict[str, list[str]]
    tried: list[str]
    """The fingerprint that each trial has, or would have, as a finding."""


def write(
    folder: Path, files: Iterable[Path], roles: Iterable[Mapping[str, str]], tried: list[str]
) -> None:
    roles = list(roles)
    inputs = Inputs(
        version=VERSION,
        built_in=_built_in(),
        files={os.path.relpath(it.absolute(), folder.resolve()): _digest(it) for it in files},
        roles={name: sorted({it[name] for it in roles if name in it}) for name in _ROLES},
        tried=tried,
    )
    write_json(folder / INPUTS, inputs)


def read(folder: Path) -> Inputs:
    return read_versioned(folder / INPUTS, Inputs, VERSION, "audit's inputs", "a rubric audit")


def changes(folder: Path, today: Mapping[str, str]) -> Iterator[str]:
    """What is no longer as it was. `today` says who fills some of the roles now."""
    if stranger := next((it for it in today if it not in _ROLES), None):
        raise UsageError(f"there is no role {stranger!r}; use {', '.join(_ROLES)}")
    inputs = read(folder)
    if inputs.built_in != _built_in():
        yield "Backtrail's own tasks, prompts or attackers have changed"
    for name, digest in inputs.files.items():
        path = Path(os.path.normpath(folder.resolve() / name))
        if _digest(path) != digest:
            yield f"{os.path.relpath(path)} {'has changed' if path.exists() else 'is gone'}"
    for role, filler in today.items():
        if label_of(filler) not in (before := inputs.roles.get(role, [])):
            yield f"the {role} was {' and '.join(before) or 'nobody'}, and is {label_of(filler)}"


def _built_in() -> str:
    return _digest_of(sorted(DATA.rglob("*.*")))


def _digest(path: Path) -> str:
    return _digest_of(it for it in task_files([path]) if it.is_file())


def _digest_of(files: Iterable[Path]) -> str:
    """A checkout with other line endings is no change."""
    texts = (read_text(it, "file").replace("\r\n", "\n") for it in files)
    return hashlib.sha256(msgspec.json.encode(list(texts))).hexdigest()
