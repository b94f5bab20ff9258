"""Reading agent logs, in any supported format, into trajectories."""

from backtrail.formats.entries import Entry, Label, Skipped, Unreadable
from backtrail.formats.native import encode
from backtrail.formats.reading import load, parse, read
from backtrail.formats.splitting import RawLog, split

__all__ = [
    "Entry",
    "Label",
    "RawLog",
    "Skipped",
    "Unreadable",
    "encode",
    "load",
    "parse",
    "read",
    "split",
]
