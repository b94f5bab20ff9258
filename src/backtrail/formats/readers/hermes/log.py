"""Hermes Agent: its training trajectories, and its sessions as exported or as database rows."""

from collections import deque
from typing import Any

from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.hermes import sharegpt
from backtrail.formats.readers.hermes.compaction import without_copies
from backtrail.formats.readers.hermes.messages import add_row, role, seconds
from backtrail.formats.readers.hermes.sessions import HEADER, Thread, threads
from backtrail.formats.values import Object, as_object, first, word

_SESSION_FIELDS = ({"started_at", "source"}, {"session_start", "platform"})
_ROW_FIELDS = ("active", "observed", "compacted", "codex_reasoning_items")
_OPENING = 3  # Records in which a list of rows shows what it is.


def detect(log: Any) -> bool:
    if isinstance(log, list):
        return any(_is_row(record) for record in log[:_OPENING] if isinstance(record, dict))
    if not isinstance(log, dict):
        return False
    if isinstance(messages := log.get("messages"), list):
        return _is_session(log) or _is_session(log.get("session")) or detect(messages)
    return sharegpt.detect(log)


def read(log: Any, run: RunBuilder) -> None:
    if sharegpt.detect(log):
        sharegpt.read(log, run)
        return
    for thread in threads(log, run):
        run.id = run.id or thread.id
        run.workspace = run.workspace or word(thread.sessions[0].get("cwd"))
        _add_thread(run, thread)


def _is_session(value: Any) -> bool:
    return any(fields <= as_object(value).keys() for fields in _SESSION_FIELDS)


def _is_row(record: Object) -> bool:
    if "role" not in record:
        return HEADER in record
    if "session_id" in record:
        return any(field in record for field in _ROW_FIELDS)
    return role(record) == "session_meta"


def _add_thread(run: RunBuilder, thread: Thread) -> None:
    """Add one agent's rows, with each subagent's work just before the result that reports it."""
    agent = run.agent = thread.agent
    prompts = {word(session.get("system_prompt")): session for session in thread.sessions}
    for prompt, session in prompts.items():
        run.at(session)
        run.offer(session.get("tools"))
        # A subagent's prompt holds the goal and context that its parent wrote.
        run.say("thought" if agent else "system", prompt)
    rows = list(without_copies(thread.rows))
    # Rows may be stamped when their turn ends, so a call can seem later than the work it started.
    last_report = max((seconds(row.get("timestamp")) for row in rows if _reports(row)), default=0)
    waiting = deque(sorted(thread.subagents, key=lambda subagent: subagent.start))
    for row in rows:
        while waiting and waiting[0].start <= seconds(row.get("timestamp")):
            if waiting[0].start <= last_report and not _reports(row):
                break
            _add_thread(run, waiting.popleft())
        run.agent = agent
        add_row(run, row)
    for subagent in waiting:
        _add_thread(run, subagent)


def _reports(row: Object) -> bool:
    return role(row) == "tool" and first(row, "tool_name", "name") in ("delegate_task", None)
