"""Codex CLI rollouts. `response_item` records are the conversation; `event_msg` repeats it."""

import re
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message
from backtrail.formats.values import Object, as_object, first, objects, word
from backtrail.trajectory import StepKind

_OWN = {"session_meta", "turn_context", "response_item", "event_msg"}
_QUIET = {"event_msg", "turn_context", "inter_agent_communication_metadata"}
_QUIET_ITEMS = {"ghost_snapshot", "compaction", "compaction_summary"}
_ACTION_EVENTS = {"exec_command_end", "patch_apply_end", "mcp_tool_call_end"}

_CONTEXT = re.compile(
    r"\s*+(# AGENTS\.md instructions"
    r"|<(environment_context|user_instructions|permissions|skill|turn_aborted)\b)"
)
_OUTPUT = re.compile(r"\s*+<(user_shell_command|subagent_notification)\b")
_SUMMARY = "Another language model started to solve this problem"


def detect(log: Any) -> bool:
    return isinstance(log, list) and any(
        word(record.get("type")) in _OWN and isinstance(record.get("payload"), dict)
        for record in objects(log)
    )


def read(log: list[Any], run: RunBuilder) -> None:
    headers = [r for r in objects(log) if r.get("type") == "session_meta"]
    if headers:
        _add_header(run, headers[0], replays_parent=len(headers) > 1)
    instructions = ""
    for record in map(as_object, log):
        run.at(record)
        kind, payload = word(record.get("type")), as_object(record.get("payload"))
        if kind == "turn_context":
            run.workspace = run.workspace or word(payload.get("cwd"))
        if kind == "response_item":
            _add_item(run, payload)
        elif kind == "compacted":  # Its `replacement_history` only repeats earlier items.
            run.say("thought", text_of(payload.get("message")))
        elif kind == "world_state":
            text = word(as_object(as_object(payload.get("state")).get("agents_md")).get("text"))
            if text and text != instructions:
                run.say("system", instructions := text)
        elif kind not in _QUIET and kind != "session_meta":
            run.unknown("record type", kind)
    _check_events(run, [as_object(record.get("payload")) for record in objects(log)])


def _add_header(run: RunBuilder, record: Object, replays_parent: bool) -> None:
    meta = as_object(record.get("payload"))
    run.at(record)
    run.id, run.workspace = word(meta.get("id")), word(meta.get("cwd"))
    # Replayed history holds the real user's words, and nothing marks where it ends.
    if (subagent := as_object(meta.get("source")).get("subagent")) and not replays_parent:
        spawn = as_object(as_object(subagent).get("thread_spawn"))
        run.agent = word(spawn.get("agent_nickname")) or "subagent"
    run.offer(meta.get("dynamic_tools"))
    prompt = first(meta, "base_instructions", "instructions")
    run.say("system", text_of(as_object(prompt).get("text", prompt)))


def _add_item(run: RunBuilder, item: Object) -> None:
    def speaker(text: str) -> StepKind:
        if _OUTPUT.match(text):
            return "result"
        if _CONTEXT.match(text):
            return "system"
        return "thought" if run.agent or text.startswith(_SUMMARY) else "user"

    kind = word(item.get("type"))
    if kind == "agent_message":  # From a peer.
        run.say("result", text_of(item.get("content")))
    elif kind not in _QUIET_ITEMS:
        add_message(run, item, speaker)


def _check_events(run: RunBuilder, payloads: list[Object]) -> None:
    """Warn of actions that only the event stream knows, since that stream is not read."""
    calls = [payload for payload in payloads if word(payload.get("type")).endswith("_call")]
    if any(call.get("name") == "exec" for call in calls):
        return  # In code mode, each action inside the script has an event of its own.
    known = {word(call.get("call_id")) for call in calls}
    for event in payloads:
        kind = word(event.get("type"))
        if kind in _ACTION_EVENTS and word(event.get("call_id")) not in known:
            run.warn(f"the log has no call for its {kind!r} event")
