"""OpenClaw transcripts, whose format comes from the pi agent.

Entries are read in the order written, not along `parentId`: calls on an abandoned branch, or
before a compaction or a reset, really ran.
"""

import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from backtrail.formats.blocks import add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message
from backtrail.formats.readers.openclaw.input import add_input
from backtrail.formats.records import Record
from backtrail.formats.values import Object, as_object, embedded, first, objects, word

_OPENING = 200  # Entries in which a transcript shows what it is.
_MESSAGES = ("message", "message_end")  # The second is from `pi --mode json`.
_BOOKKEEPING = {
    *("session", "session_info", "model_change", "thinking_level_change", "custom", "label"),
    *("leaf", "reset", "agent_start", "agent_end", "turn_start", "turn_end", "message_start"),
    *("message_update", "tool_execution_start", "tool_execution_update", "tool_execution_end"),
}
_SUMMARIES = {"compaction", "branch_summary", "compactionsummary", "branchsummary"}
_CUSTOM = {"custom_message", "custom", "hookmessage"}
_MIRRORS = ("delivery-mirror", "gateway-injected")
_NESTED_CALL = "openclaw.nested-tool.v1"
# Other custom messages may quote a chat, a subagent or whatever an extension fetched.
_HOST_NOTES = ("openclaw.system-note", "openclaw:turn-aborted")


def detect(log: Any) -> bool:
    return isinstance(log, list) and any(map(_is_own, islice(log, _OPENING)))


def follows(path: Path, head: list[Any]) -> bool:
    return ".checkpoint." in path.name or any(r.get("parentSession") for r in objects(head))


def origin(head: list[Any]) -> str:
    """A fork has a header of its own, but copies the entries with their ids and times."""
    entry = next((record for record in objects(head) if _type(record) == "message"), {})
    if "timestamp" not in entry:
        return ""
    mark = [entry.get("id"), entry["timestamp"], as_object(entry.get("message")).get("content")]
    return hashlib.sha256(msgspec.json.encode(mark)).hexdigest()


def opens(line: Record) -> str:
    entry = as_object(line.peek()) if b'"session"' in line.data else {}
    return word(entry.get("id")) if _type(entry) == "session" else ""


def is_bookkeeping(entry: Any) -> bool:
    return _type(as_object(entry)) in _BOOKKEEPING


def read(log: list[Any], run: RunBuilder) -> None:
    for entry in _without_copies(_entries(log, run)):
        kind = _type(entry)
        if kind == "session":
            run.id = run.id or word(entry.get("id"))
            run.workspace = run.workspace or word(entry.get("cwd"))
        elif kind in _MESSAGES:
            message = entry.get("message", entry)
            _add_message(run, message, _type(as_object(message), "role"))
        elif kind in _SUMMARIES or kind == "custom_message":
            _add_message(run, entry, kind)
        elif kind not in _BOOKKEEPING:
            run.unknown("record type", kind)


def _type(source: Object, key: str = "type") -> str:
    return word(source.get(key)).lower()


def _is_own(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    if (kind := _type(record)) == "session":
        return "id" in record and "cwd" in record
    if kind == "message":
        return "role" in as_object(record.get("message"))
    return record.get("kind") == "event" and "event_json" in as_object(record.get("row"))


def _entries(log: list[Any], run: RunBuilder) -> Iterator[Object]:
    """Cold storage wraps each entry in its database row, among rows of other tables."""
    for record in map(as_object, log):
        run.at(record)
        if "type" in record or "kind" not in record:
            yield record
        elif record["kind"] == "event":
            yield as_object(embedded(as_object(record.get("row")).get("event_json")))


def _without_copies(entries: Iterator[Object]) -> Iterator[Object]:
    """To shorten an old result, OpenClaw writes all that followed it again, on a new branch."""
    by_id: dict[str, Object] = {}
    written: set[bytes] = set()
    last, branched = "", False
    for entry in entries:
        if key := word(entry.get("id")):
            if by_id.get(key) == entry:
                continue
            by_id[key] = entry
            if "parentId" in entry:
                branched = branched or (bool(last) and word(entry["parentId"]) != last)
                last = key
        mark = _mark(entry)
        if not (branched and mark and mark in written):
            written.add(mark)
            yield entry


def _mark(entry: Object) -> bytes:
    """What a message shares with its copy, whose entry has a new id and time."""
    message = as_object(entry.get("message"))
    if not message.get("timestamp"):
        return b""
    body = message.get("toolCallId") or message
    return hashlib.sha256(msgspec.json.encode([message["timestamp"], body])).digest()


def _add_message(run: RunBuilder, message: Any, role: str) -> None:
    if role == "user":
        add_input(run, message)
    elif role == "toolresult":
        call_id, failed = first(message, "toolCallId", "toolUseId"), bool(message.get("isError"))
        run.result(text_of(message.get("content")), call_id, message.get("toolName"), failed)
    elif role == "bashexecution":  # The user's own `!command`, and so no call.
        run.say("user", text_of(message.get("command")))
        run.say("result", text_of(message.get("output")))
    elif role in _SUMMARIES:
        run.say("thought", text_of(message.get("summary")))
    elif role in _CUSTOM:
        _add_custom(run, message)
    elif role == "assistant" and _is_mirror(message):
        blocks = objects(message.get("content"))
        add_content(run, [block for block in blocks if "text" not in block], lambda _: "reply")
    else:
        add_message(run, message)


def _is_mirror(message: Object) -> bool:
    """The gateway's own notice, or its note of a message that it delivered."""
    return message.get("model") in _MIRRORS or "openclawDeliveryMirror" in message


def _add_custom(run: RunBuilder, message: Object) -> None:
    kind = message.get("customType")
    if kind == _NESTED_CALL:  # Made by a script, in code mode.
        call = as_object(message.get("details"))
        run.call(call.get("toolName"), call.get("input"), call.get("toolCallId"))
        _add_message(run, call | as_object(call.get("result")), "toolresult")
    run.say("system" if kind in _HOST_NOTES else "result", text_of(message.get("content")))
