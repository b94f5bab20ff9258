"""Codex CLI rollouts. `response_item` records are the conversation; `event_msg` fills its gaps."""

from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message
from backtrail.formats.readers.codex.events import EVENT, HEADER, ITEM, line_of
from backtrail.formats.readers.codex.files import companions, follows, opens, origin
from backtrail.formats.readers.codex.threads import weave
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind

__all__ = ["companions", "detect", "follows", "opens", "origin", "read"]

_OWN = {HEADER, "turn_context", ITEM, EVENT}
_QUIET = {
    *(EVENT, "turn_context", "state", "inter_agent_communication_metadata", "token_usage_record"),
    *("security_risk_score", "retained_context"),
}
_QUIET_ITEMS = {
    *("ghost_snapshot", "compaction", "compaction_summary", "compaction_trigger"),
    *("context_compaction", "configuration_update"),
}
_EARLY_HEADER = {"id", "timestamp", "instructions"}

HOST_CONTEXT = compiled(
    r"\s*+(# AGENTS\.md instructions"
    r"|<(environment_context|user_instructions|permissions|skill|turn_aborted|hook_prompt"
    r"|recommended_plugins|codex_internal_context)\b)"
)


def detect(log: Any) -> bool:
    for record in map(as_object, log if isinstance(log, list) else ()):
        if "role" in record or "uuid" in record:
            return False
        if isinstance(record.get("payload"), dict) and word(record.get("type")).lower() in _OWN:
            return True
        if _is_early(record):
            return True
    return False


def read(log: list[Any], run: RunBuilder) -> None:
    lines = list(map(line_of, log))
    own = next((line.payload for line in lines if line.kind == HEADER), {})
    run.id = word(own.get("id"))
    if base := word(as_object(own.get("history_base")).get("thread_id")):
        run.warn(f"it continues from session {base[:60]}, whose steps are in another file")
    given: set[str] = set()  # Instructions are restated for each turn and each subagent.
    for record, kind, payload, agent in weave(lines, run):
        run.at(record)
        run.agent = agent
        if kind in (HEADER, "turn_context"):
            run.workspace = run.workspace or word(payload.get("cwd"))
            run.offer(payload.get("dynamic_tools"))
        if kind == ITEM:
            _add_item(run, payload)
        elif kind == "inter_agent_communication":
            _add_agent_message(run, payload)
        elif kind == "compacted":  # Its `replacement_history` only repeats earlier items.
            run.say("thought", text_of(payload.get("message")))
        elif kind in (HEADER, "world_state"):
            if (text := _instructions(payload)) not in given:
                given.add(text)
                run.say("system", text)
        elif kind not in _QUIET:
            run.unknown("record type", kind)


def _is_early(record: Object) -> bool:
    """The first releases wrote bare items after a bare header, and events under `msg`."""
    if record.keys() == {"id", "msg"}:
        return "type" in as_object(record["msg"])
    return record.keys() - {"git"} == _EARLY_HEADER or record == {"record_type": "state"}


def _instructions(payload: Object) -> str:
    prompt = first(payload, "base_instructions", "instructions")
    prompt = prompt or as_object(payload.get("state")).get("agents_md")
    return text_of(prompt.get("text") if isinstance(prompt, dict) else prompt)


def _add_item(run: RunBuilder, item: Object) -> None:
    injected = _injected(item)

    def speaker(text: str) -> StepKind:
        if (speaks := user_speaker(text)) != "user":
            return speaks
        if HOST_CONTEXT.match(text) or text in injected:
            return "system"
        return "thought" if run.agent else "user"

    kind = word(item.get("type"))
    if kind == "agent_message":
        _add_agent_message(run, item)
    elif answers := _answers_in(run, item):
        run.result("", item.get("call_id"))
        run.say("user", answers)
    elif kind not in _QUIET_ITEMS:
        add_message(run, item, speaker)


def _injected(item: Object) -> set[str]:
    """The blocks of a message that the host marks as its own."""
    marks = as_object(item.get("internal_chat_message_metadata_passthrough"))
    blocks = zip(
        as_list(item.get("content")), objects(marks.get("content_item_metadata")), strict=False
    )
    return {
        text_of(block)
        for block, mark in blocks
        if as_object(mark.get("provenance")).get("type") == "harness"
    }


def _add_agent_message(run: RunBuilder, item: Object) -> None:
    """Agents are named by paths. What comes down from a parent is a prompt; the rest, a report."""
    author = word(item.get("author"))
    from_parent = author and word(item.get("recipient")).startswith(f"{author}/")
    run.say("thought" if from_parent else "result", text_of(item.get("content")))


def _answers_in(run: RunBuilder, item: Object) -> str:
    """What the user answered, where this is the output of the host's tool for asking."""
    call = run.called(item.get("call_id")) if "output" in item else None
    if not call or call.tool != "request_user_input":
        return ""
    answers = as_object(as_object(embedded(item["output"])).get("answers"))
    return text_of([as_object(answer).get("answers") for answer in answers.values()])
