"""Reading agent logs, in any supported format, into trajectories."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.formats.discovery import local_logs
    from backtrail.formats.entries import Entry, Label, Skipped, Unreadable
    from backtrail.formats.loading import load, parse, parse_all
    from backtrail.formats.native import OPENING, encode
    from backtrail.formats.periods import start_of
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
    "start_of",
]

__getattr__ = exports(
    __name__,
    {
        "discovery": "local_logs",
        "entries": "Entry Label Skipped Unreadable",
        "loading": "load parse parse_all",
        "native": "OPENING encode",
        "periods": "start_of",
        "plugins": "plugin_versions",
        "reading": "read",
        "records": "RawLog",
        "splitting": "Piece split",
        "walking": "Input",
    },
)
