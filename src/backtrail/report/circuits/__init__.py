"""Circuits, dictionaries and their changelogs, in the terminal and as a page."""

from backtrail.report.circuits.changelog import show_changelog, write_changelog
from backtrail.report.circuits.page import write_page
from backtrail.report.circuits.terminal import (
    show_circuit,
    show_feature,
    show_mediation,
    show_neighbours,
    show_quality,
)
from backtrail.report.circuits.wording import figures_of, said_of_capture, warnings_on

__all__ = [
    "figures_of",
    "said_of_capture",
    "show_changelog",
    "show_circuit",
    "show_feature",
    "show_mediation",
    "show_neighbours",
    "show_quality",
    "warnings_on",
    "write_changelog",
    "write_page",
]
