"""OpenClaw's database, whose rows are the entries of its transcripts."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from sqlite3 import Connection
from typing import Any

import zstandard

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.readers.openclaw.transcript import is_bookkeeping
from backtrail.formats.records import Record
from backtrail.formats.stores.tables import Run, Table, TooLargeError, as_bytes
from backtrail.formats.values import Object


def runs(connection: Connection, source: str, since: float) -> list[Run] | None:
    columns = ("event_json", "event_zstd", "created_at")
    table = Table.find(connection, "transcript_events", columns, order="seq")
    if not table or "event_json" not in table.columns:
        return None
    sessions = table.sessions(connection, "created_at", since)
    return [Run(s, "openclaw", partial(_entries, table, s, source)) for s in sessions]


def _entries(table: Table, session: Any, source: str, connection: Connection) -> Iterable[Record]:
    """A session in which nothing has been said yet has none."""
    opening, rest = [], table.records(connection, session, source, _entry)
    for record in rest:
        opening.append(record)
        if not is_bookkeeping(record.peek()):
            return chain(opening, rest)
    return ()


def _entry(row: Object) -> bytes:
    if row["event_json"] is not None:
        return as_bytes(row["event_json"])
    entry, room = bytearray(), limits.max_record()
    try:
        for chunk in zstandard.ZstdDecompressor().read_to_iter(as_bytes(row.get("event_zstd"))):
            entry += chunk
            if len(entry) > room:
                raise TooLargeError
    except zstandard.ZstdError:
        raise LogError("the zstd data is corrupt") from None
    return bytes(entry)
