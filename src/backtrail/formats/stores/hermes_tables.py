"""Hermes's `state.db`. A run is a session with its continuations, branches and subagents."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import replace

from backtrail.formats.readers.hermes.messages import seconds
from backtrail.formats.readers.hermes.sessions import HEADER, LINK_FIELDS, parent_of
from backtrail.formats.records import Record
from backtrail.formats.stores.tables import Run, Table, as_text
from backtrail.formats.values import Object, as_object

_COLUMNS = (
    *("session_id", "role", "content", "tool_calls", "tool_call_id", "tool_name", "timestamp"),
    *("reasoning", "reasoning_content", "reasoning_details", "observed", "compacted"),
    "api_content",
)


def runs(connection: Connection, source: str, since: float) -> list[Run] | None:
    messages = Table.find(connection, "messages", _COLUMNS)
    if not messages or not {"role", "content", "tool_calls"} <= set(messages.columns):
        return None
    sessions = Table.find(connection, "sessions", (*LINK_FIELDS, "system_prompt", "cwd"), "id")
    recent = dict.fromkeys(messages.sessions(connection, "timestamp", since))
    links: dict[Any, Object] = {session: {} for session in recent}
    if sessions:
        links |= _links(connection, sessions)
    return [
        Run(family[0], "hermes", partial(_rows, sessions, messages, family, source))
        for family in _families(links)
        if not recent.keys().isdisjoint(family)
    ]


def _links(connection: Connection, sessions: Table) -> dict[Any, Object]:
    table = replace(sessions, columns=tuple(c for c in sessions.columns if c in LINK_FIELDS))
    return {
        session: as_object(record.peek())
        for session in table.sessions(connection)
        for record in table.records(connection, session, "", _encode)
    }


def _families(links: dict[Any, Object]) -> Iterator[list[Any]]:
    """The sessions of each run: parents first, and otherwise in the order that they began."""
    children = defaultdict(list)
    for session in sorted(links, key=lambda session: seconds(links[session].get("started_at"))):
        children[parent_of(links[session], links)].append(session)
    placed = set()
    for root in chain(children.pop("", []), links):  # Any that remain are their own ancestors.
        family, pending = [], [root]
        while pending:
            if (session := pending.pop()) not in placed:
                placed.add(session)
                family.append(session)
                pending += reversed(children.get(session, []))
        yield family


def _rows(
    sessions: Table | None, messages: Table, family: list[Any], source: str, connection: Connection
) -> Iterator[Record]:
    for session in family:
        found = list(sessions.records(connection, session, source, _header)) if sessions else []
        yield from (replace(record, line=0) for record in found)
        if not any(record.data for record in found):
            yield Record(source, 0, _header({"id": session}))
        yield from messages.records(connection, session, source, _encode)


def _header(row: Object) -> bytes:
    return _encode(row | {HEADER: True})


def _encode(row: Object) -> bytes:
    return msgspec.json.encode({k: as_text(v) for k, v in row.items() if v is not None})
