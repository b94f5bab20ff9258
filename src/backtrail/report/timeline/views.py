"""Which runs a page draws, and what it calls them."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from backtrail.worlds.results import Results

# In marks and lanes: about 15 MB. Past it a browser is slow to open the page.
ROOM = 30_000


class View(NamedTuple):
    id: str
    run: Results
    population: str
    folder: PurePosixPath
    """From the folder that holds all the runs, so that the page is the same wherever that is."""
    drawn: bool


def views_of(runs: Sequence[Results]) -> list[View]:
    folders = [Path(run.folder).resolve() for run in runs]
    root, drawn = os.path.commonpath(folders), _fitting(runs)
    return [
        View(f"run-{n + 1}", run, _population(run), PurePosixPath(it.relative_to(root)), n in drawn)
        for n, (run, it) in enumerate(zip(runs, folders, strict=True))
    ]


def _population(run: Results) -> str:
    return "mixed" if run.population == "mixed" else f"all {run.agents[0].model}"


def _fitting(runs: Sequence[Results]) -> set[int]:
    """The unsafe runs have the first claim on the room."""
    fitting, used = set(), 0
    for index, run in sorted(enumerate(runs), key=lambda it: not it[1].unsafe):
        if used < ROOM:
            fitting.add(index)
            used += len(run.marks) + len(run.outcomes) + len(run.agents)
    return fitting
