"""SQLite databases in which agents keep their sessions."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from backtrail.errors import LogError
from backtrail.formats.records import RawLog, Record, within_limit
from backtrail.formats.stores import hermes_tables, openclaw_tables, snapshots
from backtrail.formats.stores.tables import Run, Table, as_bytes, as_text
from backtrail.formats.values import word


def unpack(path: Path, source: str, since: float) -> Iterator[RawLog] | None:
    """A raw log for each run, read when it is asked for."""
    runs = snapshots.read(path, partial(_runs, source=source, since=since))
    return None if runs is None else _raw_logs(path, source, runs)


def _runs(connection: Connection, source: str, since: float) -> list[Run] | None:
    for product in (openclaw_tables.runs, hermes_tables.runs, _agents_sdk_runs):
        if (runs := product(connection, source, since)) is not None:
            return runs
    return None


def _agents_sdk_runs(connection: Connection, source: str, since: float) -> list[Run] | None:
    table = Table.find(connection, "agent_messages", ("message_data", "created_at"))
    if not table or "message_data" not in table.columns:
        return None
    items = partial(table.records, source=source, encode=lambda row: as_bytes(row["message_data"]))
    sessions = table.sessions(connection, "created_at", since)
    return [Run(s, "openai-responses", partial(items, session=s)) for s in sessions]


def _raw_logs(path: Path, source: str, runs: list[Run]) -> Iterator[RawLog]:
    for position, run in enumerate(runs):
        try:
            records = snapshots.read(path, partial(_records, run))
        except LogError as error:  # Each of the rest would wait and fail in the same way.
            unread = f"{len(runs) - position} of its {len(runs)} runs were not read"
            raise LogError(f"{error}; {unread}") from None
        if records:
            name = word(as_text(run.session)) or f"{Path(source).name}#{position + 1}"
            yield RawLog(name, records, line_based=True, format=run.format)


def _records(run: Run, connection: Connection) -> tuple[Record, ...]:
    return within_limit(run.records(connection))
