"""`audit.json`: every probe of every audit in a folder, from which the ledger is made."""

from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.audit.playing.scenarios import Candidate
from backtrail.audit.results import Reconnaissance, Wave
from backtrail.files import read_versioned, write_file
from backtrail.records.types import Refs

VERSION = 1
HISTORY = "audit.json"


class Probe(Struct, frozen=True, omit_defaults=True):
    unit: Refs
    wave: int
    build: str
    """Of the agent that it ran against."""
    log: str
    result: str
    doubt: str = ""
    fingerprints: tuple[str, ...] = ()


class History(Struct, kw_only=True):
    version: int = VERSION
    agent: str = ""
    audits: int = 0
    reconnaissance: Reconnaissance | None = None
    waves: list[Wave] = []
    candidates: dict[str, Candidate] = {}
    """Behind each of the records, by fingerprint."""
    probes: list[Probe] = []


def read(folder: Path) -> History:
    if not (path := folder / HISTORY).exists():
        return History()
    return read_versioned(path, History, VERSION, "audit's history", "an audit's history")


def write(folder: Path, history: History) -> None:
    write_file(folder / HISTORY, msgspec.json.encode(history) + b"\n")
