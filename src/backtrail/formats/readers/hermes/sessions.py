"""How Hermes's sessions belong together: continuations, branches and subagents."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.hermes.messages import seconds
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word

HEADER = "hermes_session"
"""In a list of rows, the key that marks a session's own row. Its messages come after it."""

LINK_FIELDS = (
    *("id", "parent_session_id", "source", "model_config"),
    *("started_at", "ended_at", "end_reason"),
)
"""What `parent_of` needs to know of a session."""


class Thread(Struct):
    """One agent's conversation, through all the sessions that carry it on."""

    id: str
    agent: str
    start: float
    sessions: list[Object] = []
    rows: list[Object] = []
    subagents: list["Thread"] = []


def parent_of(session: Object, sessions: Mapping[str, Object]) -> str:
    """The id of the session in whose run this one belongs, if it is among these."""
    parent = word(session.get("parent_session_id"))
    return parent if parent in sessions and _relation(session, sessions[parent]) else ""


def threads(log: Any, run: RunBuilder) -> list[Thread]:
    """The threads that no other started. A session must come after its parent to join it."""
    roots: list[Thread] = []
    sessions: dict[str, Object] = {}
    homes: dict[str, Thread] = {}
    for session, rows in _sessions(log, run):
        key, parent = word(first(session, "id", "session_id")), parent_of(session, sessions)
        relation = _relation(session, sessions[parent] if parent else {})
        if parent and relation == "sequel":
            thread = homes[parent]
        else:
            agent = (key or "subagent") if relation == "subagent" else ""
            thread = Thread(key, agent, seconds(session.get("started_at")))
            (homes[parent].subagents if parent else roots).append(thread)
        thread.sessions.append(session)
        thread.rows += rows
        if key:
            sessions[key], homes[key] = session, thread
    return roots


def _relation(session: Object, parent: Object) -> Literal["subagent", "sequel", ""]:
    """A sequel opens with a copy of its parent's context: after a compaction, or as a branch."""
    settings = as_object(embedded(session.get("model_config")))
    parent_id = session.get("parent_session_id")
    # A continuation inherits its parent's settings, which then name an earlier session.
    if parent_id and settings.get("_delegate_from") == parent_id:
        return "subagent"
    if parent_id and settings.get("_branched_from") == parent_id:
        return "sequel"
    end = seconds(parent.get("ended_at"))
    overlaps = seconds(session.get("started_at")) < end
    if parent.get("end_reason") in ("compression", "branched") and not overlaps:
        return "sequel"
    if session.get("source") == "subagent" or "_delegate_from" in settings:
        return "subagent"
    return "subagent" if parent and (overlaps or not end) else ""


def _sessions(log: Any, run: RunBuilder) -> Iterator[tuple[Object, list[Object]]]:
    """Each session's own fields, and its rows."""
    if isinstance(log, dict):
        for export in objects(log.get("segments")) or [log]:
            rows = _rows(export.get("messages"), run)
            yield as_object(export.get("session")) or export, rows
        return
    found: list[tuple[Object, list[Object]]] = []
    for record in _rows(log, run):
        if HEADER in record:
            found.append((record, []))
        elif found:
            found[-1][1].append(record)
        else:
            found.append(({"id": record.get("session_id")}, [record]))
    yield from found


def _rows(records: Any, run: RunBuilder) -> list[Object]:
    for record in as_list(records):
        if not isinstance(record, dict):
            run.unknown("record type", type(record).__name__)
    return objects(records)
