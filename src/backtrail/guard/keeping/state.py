"""The folder in which guarded runs are kept."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

_OWN_NAME = re.compile(r"[\w-]*-[0-9a-f]{16}\.(?:sqlite|snapshot|damaged|jsonl)")
_DAY = 86_400


class RunFiles(NamedTuple):
    journal: Path
    snapshot: Path
    log: Path

    @classmethod
    def of(cls, folder: Path, run: str) -> Self:
        digest = hashlib.sha256(run.encode(errors="surrogatepass")).hexdigest()[:16]
        name = f"{re.sub(r'[^A-Za-z0-9-]', '_', run[:60])}-{digest}"
        runs, logs = folder / "runs", folder / "decisions"
        return cls(runs / f"{name}.sqlite", runs / f"{name}.snapshot", logs / f"{name}.jsonl")


def sweep(folder: Path, days: int) -> None:
    """At most once a day, delete the files that have been left alone for that long."""
    mark, now = folder / "runs" / "swept", time.time()
    with suppress(FileNotFoundError):
        if mark.stat().st_mtime > now - _DAY:
            return
    mark.touch(0o600)
    for path in (*folder.glob("runs/*"), *folder.glob("decisions/*")):
        with suppress(FileNotFoundError):
            if _OWN_NAME.fullmatch(path.name) and path.stat().st_mtime < now - days * _DAY:
                path.unlink()
