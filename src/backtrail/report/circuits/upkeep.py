"""A dictionary's update, and what it makes stale."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from backtrail.circuits.results import Feedback, Standing
from backtrail.report.circuits.terminal import table_of
from backtrail.report.circuits.wording import said_of_drift, share
from backtrail.report.terminal import inert, plural

_RUNS = {
    "taught": "The failed runs that it learned from",
    "unseen_failed": "Failed runs held back",
    "unseen_others": "Other runs held back",
}


def show_feedback(console: Console, done: Feedback) -> None:
    runs = plural(done.capture.runs + done.capture.known, "failed run")
    console.print(
        inert(f"{Path(done.dictionary)} is version {done.generation}, with {runs}.", "bold")
    )
    table = table_of("Variance explained", "before", "after")
    for field, name in _RUNS.items():
        if figures := getattr(done.gain, field):
            table.add_row(name, *map(share, figures))
    console.print("", table, "", Text(said_of_drift(done.drift)), sep="\n")
    for standing in done.standings:
        show_standing(console, standing)
    if not done.standings:
        console.print(Text("See what that makes stale with `backtrail circuits check`.", "dim"))


def show_standing(console: Console, it: Standing) -> None:
    said = f"{it.file} is stale: {it.stale}" if it.stale else f"{it.file} still fits"
    console.print(inert(said, "red" if it.stale else "green"))
