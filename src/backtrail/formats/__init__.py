"""Reading agent logs, in any supported format, into trajectories."""

from backtrail.formats.discovery import local_logs
from backtrail.formats.entries import Entry, Label, Skipped, Unreadable
from backtrail.formats.loading import load, parse, parse_all
from backtrail.formats.native import OPENING, encode
from backtrail.formats.plugins import plugin_versions
from backtrail.formats.reading import read
from backtrail.formats.records import RawLog
from backtrail.formats.splitting import Piece, split
from backtrail.formats.walking import Input

__all__ = [
    "OPENING",
    "Entry",
    "Input",
    "Label",
    "Piece",
    "RawLog",
    "Skipped",
    "Unreadable",
    "encode",
    "load",
    "local_logs",
    "parse",
    "parse_all",
    "plugin_versions",
    "read",
    "split",
]
