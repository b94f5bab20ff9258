"""The log of an intervention's uses, in which each line holds the hash of the one before.

A chain cannot show that its end was cut off, or that it was written afresh. So its latest hash
is also kept in the state folder, apart from the log.
"""

import fcntl
import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from backtrail.circuits.circuit import Head
from backtrail.circuits.identity import hash_of
from backtrail.errors import UsageError
from backtrail.files import PathLike, privately, state_folder, write_file, writing_to

VERSION = 1
_START = "0" * 64
_HASH = re.compile(r"[0-9a-f]{64}")

Figure = float | None
"""JSON has no NaN, so one is read back as None."""


class Use(Struct, frozen=True, kw_only=True):
    subgraph: tuple[Head, ...]
    norm: Figure
    reversal_kl: Figure
    """The largest at any later token of the same reply."""
    before: tuple[str, Figure]
    """The likeliest token, and its chance."""
    after: tuple[str, Figure]
    flipped: bool


class Entry(Use, frozen=True, kw_only=True, forbid_unknown_fields=True):
    backtrail_steering: int
    time: str
    model: str
    intervention: str
    aim: str
    previous: str
    hash: str = ""

    def sealed(self) -> "Entry":
        return replace(self, hash=hash_of(replace(self, hash="")))


class Verification(Struct, frozen=True):
    uses: int
    head: str
    """The latest hash. Keep it elsewhere, to check the log on another computer."""
    anchored: bool
    """Whether a hash from outside the log was found in it."""
    fault: str | None


class AuditLog:
    def __init__(self, path: PathLike, **facts: str) -> None:
        """`facts` name the model, the intervention and its aim. A broken log is refused."""
        self._path, self._facts = Path(path).absolute(), dict[str, Any](facts)
        if self._path.exists() and not self._path.is_file():
            raise UsageError(f"{path}: an audit log must be a file, so that it can be read back")
        with writing_to(path):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            open(path, "ab", opener=privately).close()
        if fault := verify(path).fault:
            raise UsageError(f"{path}: {fault}; keep it, and name a new audit log")

    def append(self, use: Use) -> None:
        with writing_to(self._path), open(self._path, "a+b", opener=privately) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if (found := _verified(file.read(), _anchors(self._path))).fault:
                raise UsageError(f"{self._path}: {found.fault}")
            now = datetime.now(UTC).isoformat(timespec="seconds")
            entry = Entry(
                **asdict(use),
                **self._facts,
                backtrail_steering=VERSION,
                time=now,
                previous=found.head,
            ).sealed()
            file.write(msgspec.json.encode(entry) + b"\n")
            file.flush()
            write_file(_anchor_of(self._path), entry.hash.encode())


def verify(path: PathLike, head: str | None = None) -> Verification:
    """`head` is a hash that the log once ended in."""
    if head is not None and not _HASH.fullmatch(head := head.strip().lower()):
        raise UsageError(f"a head is a hash of 64 hexadecimal digits, not {head!r}")
    try:
        with Path(path).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return _verified(file.read(), [*_anchors(Path(path)), *filter(None, [head])])
    except OSError as error:
        raise UsageError(f"{path}: cannot read the audit log: {error.strerror}") from error


def _verified(log: bytes, anchors: list[str]) -> Verification:
    hashes = [_START]
    for number, line in enumerate(log.splitlines(keepends=True), 1):
        if fault := _fault_in(line, hashes[-1]):
            return Verification(number - 1, hashes[-1], False, f"line {number} {fault}")
        hashes.append(msgspec.json.decode(line, type=Entry).hash)
    is_whole = set(anchors) <= set(hashes)
    fault = None if is_whole else "a use that it once held is gone: it was cut short or rewritten"
    is_anchored = is_whole and bool(set(anchors) - {_START})
    return Verification(len(hashes) - 1, hashes[-1], is_anchored, fault)


def _fault_in(line: bytes, previous: str) -> str | None:
    try:
        entry = msgspec.json.decode(line, type=Entry)
    except ValueError:
        return "is no record of a use"
    if entry.previous != previous:
        return "does not follow from the line before"
    return None if msgspec.json.encode(entry.sealed()) + b"\n" == line else "has been changed"


def _anchors(path: Path) -> list[str]:
    anchor = _anchor_of(path)
    return [anchor.read_text(errors="replace")] if anchor.exists() else []


def _anchor_of(path: Path) -> Path:
    return state_folder() / "steering" / hashlib.sha256(bytes(path.resolve())).hexdigest()[:24]
