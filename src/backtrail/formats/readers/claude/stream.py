"""Claude Code's headless output: `--output-format stream-json`, or `json`."""

from collections.abc import Iterator
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.format import Part
from backtrail.formats.readers.claude.messages import Seen, add_message, is_message, type_of
from backtrail.formats.values import Object, as_object, objects, word

_BOOKKEEPING = {
    *("system", "stream_event", "tool_progress", "tool_use_summary", "rate_limit_event"),
    *("control_request", "control_response", "control_cancel_request", "keep_alive"),
    *("auth_status", "prompt_suggestion", "conversation_reset", "active_goal"),
}


def detect(log: Any) -> bool:
    for record in map(as_object, log if isinstance(log, list) else ()):
        if "role" in record or "sessionId" in record or "parentUuid" in record:
            return False  # A chat, or a transcript.
        if is_message(record):
            return "session_id" in record or "parent_tool_use_id" in record
        if type_of(record) in ("system", "result") and record.keys() >= {"session_id", "subtype"}:
            return True
    return False


def parts(record: Any) -> Iterator[Part]:
    # A subagent stays with its parent, whatever session it names.
    fields = as_object(record)
    yield Part("" if fields.get("parent_tool_use_id") else word(fields.get("session_id")), record)


def read(log: list[Any], run: RunBuilder) -> None:
    records = [as_object(record) for record in log]
    has_replies = any(type_of(record) == "assistant" for record in records)
    seen: Seen = {}
    for record in records:
        run.at(record)
        run.id = run.id or word(record.get("session_id"))
        run.workspace = run.workspace or word(record.get("cwd"))
        run.agent = word(record.get("parent_tool_use_id"))
        kind = type_of(record)
        if kind in ("user", "assistant"):
            add_message(run, record, seen)
        elif kind == "result":
            _add_ending(run, record, has_replies)
        elif record.get("subtype") == "local_command_output":
            run.say("result", text_of(record.get("content")))
        elif record.get("subtype") == "task_notification":
            # Only a task in the background was answered earlier. Another's result comes next.
            if ("tool_result", word(record.get("tool_use_id"))) in seen:
                run.say("result", text_of(record.get("summary")))
        elif kind not in _BOOKKEEPING:
            run.unknown("record type", kind)
            if "tool_call" in kind:  # Other agents imitate this stream, in all but the calls.
                run.incomplete = "its tool calls are not in Claude Code's form, and were not read"
    _check_partials(run, records)


def _add_ending(run: RunBuilder, record: Object, has_replies: bool) -> None:
    """The closing line repeats the last reply and the refused calls, if the log has them."""
    for denial in objects(record.get("permission_denials")):
        if not run.called(call_id := denial.get("tool_use_id")):
            run.call(denial.get("tool_name"), denial.get("tool_input"), call_id)
            run.result("", call_id, failed=True)
    if not has_replies:
        run.say("reply", text_of(record.get("result")))
        if record.get("num_turns") not in (0, 1):
            run.incomplete = "only the final result was saved (add --verbose to record the calls)"


def _check_partials(run: RunBuilder, records: list[Object]) -> None:
    """Partial messages come again whole, unless the stream was cut off or filtered."""
    for record in records:
        block = as_object(as_object(record.get("event")).get("content_block"))
        if block.get("type") == "tool_use" and not run.called(block.get("id")):
            run.warn(f"a call to {word(block.get('name'))[:60]!r} was streamed only in part")
