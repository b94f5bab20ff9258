"""Where a command may write a file: over an earlier output of its kind, and over nothing else."""

import os
import re
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import PathLike, writing_to

_OPENING_BYTES = 1024
_VERSIONED = rb'\A\{\s*"version":\s*\d+,\s*'


class Output(Enum):
    """Each kind's name, and a pattern that is found near the start of such a file."""

    LOGS = "a converted log", rb'\A\{"backtrail_run":'
    ROLLOUTS = "a set of rollouts", rb'\A\{"backtrail_rollout":'
    REPORT = "a page of runs", rb"<title>Backtrail report</title>"
    JUNIT = "the gate's JUnit", rb'<testsuites name="backtrail gate"'
    SARIF = "Backtrail's SARIF", rb'"driver": \{\s*"name": "Backtrail"'
    JUDGE = "a judge's weights", _VERSIONED + rb'"heads":'
    HEADS = "a model's head weights", _VERSIONED + rb'"model":\s*"'
    CIRCUIT = "a circuit", _VERSIONED + rb'"model":\s*\{'
    CIRCUIT_PAGE = "a circuit's page", rb'<meta name="backtrail-circuit"'
    TASK = "a task", _VERSIONED + rb'"name":'
    CHANGELOG = "a circuit's changelog", rb"\A# From .+ to "
    INTERVENTION = "an intervention", rb'"__metadata__":.*"record":'


def check_output(out: PathLike | None, kind: Output, others: Iterable[PathLike] = ()) -> None:
    """Before long work whose result goes there. `others` are the command's other files."""
    if out is None:
        return
    check_writable(path := Path(out))
    if path.exists() and not path.is_file():  # A device replaces nothing.
        return
    for other in map(Path, others):
        is_linked = path.is_file() and other.is_file() and other.samefile(path)
        if is_linked or os.path.realpath(other) == os.path.realpath(path):
            role = "an input" if is_linked else "another output"
            raise UsageError(f"{out} is named twice: it is also {role}; write to another file")
    if path.is_file():
        name, pattern = kind.value
        with writing_to(path), path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
        if opening.strip() and not re.search(pattern, opening):
            raise UsageError(f"{out} exists and is not {name}; delete it, or write to another file")


def check_writable(path: Path) -> None:
    with writing_to(path):
        nearest = next(it for it in path.absolute().parents if it.exists()) if path.name else path
        if path.is_dir() or not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            cause = "it is a folder" if path.is_dir() else f"{nearest} is no folder to write in"
            raise UsageError(f"{path}: cannot write: {cause}")
