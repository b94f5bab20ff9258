"""The decision log: each step and decision of a run, masked, on a line of its own."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from backtrail.files import privately
from backtrail.formats.readers.decisions import MARK, VERSION
from backtrail.guard.decision import Decision
from backtrail.guard.events import Approve, Offer, Start
from backtrail.guard.watching.watch import Happening
from backtrail.privacy import MASK, SECRET_MASK, Masker
from backtrail.redacting import masked_step, masked_tool


def append(path: Path, run: str, news: Iterable[Happening], masker: Masker) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    opening = {MARK: VERSION, "run": masker.mask_name(run), "time": time}
    lines = b"".join(_line(opening | _fields(item, masker)) for item in news)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "ab+", buffering=0, opener=privately) as file:
        if size := file.tell():
            file.seek(size - 1)
            lines = lines if file.read(1) == b"\n" else b"\n" + lines  # A crash tore the last.
        # One write, so that the lines of several runs never mix.
        if file.write(lines) < len(lines):
            raise OSError(f"{path}: there is no room for more")


def _fields(item: Happening, masker: Masker) -> dict[str, object]:
    match item:
        case Start(workspace):
            return {"workspace": masker.mask_name(workspace)}
        case Offer(tools):
            return {"tools": [masked_tool(tool, masker) for tool in tools]}
        case Approve(step):
            return {"approved": step}
        case Decision():
            return {"decision": item}
    shown = masked_step(item, masker)
    return {"step": replace(shown, text="") if item.kind == "call" else shown}


def _line(record: dict[str, object]) -> bytes:
    line = msgspec.json.encode(record) + b"\n"
    return line.replace(MASK.encode(), SECRET_MASK.encode()) if "step" in record else line
