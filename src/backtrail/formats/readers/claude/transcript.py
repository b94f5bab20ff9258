"""Claude Code transcripts.

Records are read in file order, not along `parentUuid`: calls on a rewound branch really ran.
"""

from typing import Any

from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.claude.files import companions, follows, opens, origin
from backtrail.formats.readers.claude.messages import Seen, add_record, is_message, type_of
from backtrail.formats.readers.claude.subagents import agent_of, interleave
from backtrail.formats.values import as_object, first, word

__all__ = ["companions", "detect", "follows", "opens", "origin", "read"]

_BOOKKEEPING = {
    *("system", "progress", "summary", "queue-operation", "file-history-snapshot", "last-prompt"),
    *("permission-mode", "mode", "agent-name", "custom-title", "ai-title", "frame-link", "pr-link"),
    *("started", "result", "relocated", "worktree-state", "bridge-session", "atis-latch", "tag"),
    *("api-request", "api-request-route", "api-request-shape", "api-request-blob", "tools-used"),
    *("cost-state", "agent-color", "agent-setting", "attribution-snapshot", "file-history-delta"),
    *("content-replacement", "fork-context-ref"),
}


def detect(log: Any) -> bool:
    messages = filter(is_message, log if isinstance(log, list) else ())
    # Among the subagents' files is one of the host's own requests, such as for a summary.
    return any(agent_of(message) != "model-calls" for message in messages)


def read(log: list[Any], run: RunBuilder) -> None:
    records = [as_object(record) for record in log]
    messages = [record for record in records if is_message(record)]
    # A fork's first messages may still carry the id of the session that they were copied from.
    own = next((m for m in reversed(messages) if not agent_of(m)), messages[0])
    run.id = word(first(own, "sessionId", "session_id"))
    if run.id and agent_of(own):
        run.id += f"/{agent_of(own)}"  # A subagent's file, read without its parent.
    run.workspace = next(filter(None, (word(record.get("cwd")) for record in records)), "")
    seen: Seen = {}
    for record in interleave(records, run):
        run.agent = agent_of(record)
        if not add_record(run, record, seen) and type_of(record) not in _BOOKKEEPING:
            run.unknown("record type", type_of(record))
