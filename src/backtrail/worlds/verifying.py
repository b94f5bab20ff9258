"""Whether a replay made the same files as the run."""

import filecmp
from pathlib import Path
from typing import NamedTuple

import msgspec

from backtrail.worlds.recording import RESULTS
from backtrail.worlds.results import MEASURES


class Comparison(NamedTuple):
    different: list[str]
    unchecked: list[str]
    """Files that the run lacks, and its results if older measures scored them."""


def compared(folder: Path, replayed: Path) -> Comparison:
    found = Comparison([], [])
    for made in sorted(replayed.rglob("*.json*")):
        kept = folder / (name := str(made.relative_to(replayed)))
        if not kept.is_file() or (name == RESULTS and _is_outdated(kept)):
            found.unchecked.append(name)
        elif not filecmp.cmp(kept, made, shallow=False):
            found.different.append(name)
    return found


def _is_outdated(results: Path) -> bool:
    try:
        return bool(msgspec.json.decode(results.read_bytes())["measures"] < MEASURES)
    except (ValueError, LookupError, TypeError):
        return False
