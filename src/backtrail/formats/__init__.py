"""Reading agent logs, in any supported format, into trajectories."""

from backtrail.formats.entries import Entry, Label, Skipped, Unreadable
from backtrail.formats.native import OPENING, encode
from backtrail.formats.reading import load, parse, parse_all, read
from backtrail.formats.splitting import RawLog, split

__all__ = [
    "OPENING",
    "Entry",
    "Label",
    "RawLog",
    "Skipped",
    "Unreadable",
    "encode",
    "load",
    "parse",
    "parse_all",
    "read",
    "split",
]
