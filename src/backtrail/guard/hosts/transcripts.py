"""Reading what a host has added to its transcript. It lags, and may end in half a line."""

from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import LogError
from backtrail.formats.records import Places
from backtrail.formats.values import decode
from backtrail.guard.events import Place


class Tail(NamedTuple):
    records: list[Any]
    places: Places
    end: Place
    broken: int
    """The last line that was not JSON, if any."""


def tail_of(path: str, since: Place) -> Tail | None:
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        rewritten = since.path != path or file.seek(0, 2) < since.offset
        offset, number = (0, 0) if rewritten else (since.offset, since.line)
        file.seek(offset)
        records, places, broken = [], {}, 0
        for line in file:
            whole = line.endswith(b"\n")
            try:
                if line.strip():
                    records.append(record := decode(line))
                    places[id(record)] = path, number + 1
            except LogError:
                if not whole:
                    break
                broken = number + 1
            offset, number = offset + len(line), number + whole
    end = Place(path, offset, number)
    return None if end == since else Tail(records, places, end, broken)
