"""One thread's conversation, from its items and from the events that mostly repeat them."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from backtrail.formats.blocks import text_of
from backtrail.formats.readers.codex import code_mode
from backtrail.formats.readers.codex.actions import Action, action_of, type_of
from backtrail.formats.values import Object, as_object, first, objects, word

ITEM, EVENT, HEADER = "response_item", "event_msg", "session_meta"
_SPEAKERS = {
    "usermessage": "user",
    "agentmessage": "assistant",
    **dict.fromkeys(("reasoning", "agentreasoning"), "reasoning"),
}


class Line(NamedTuple):
    """A record in today's envelope, whatever release wrote it."""

    record: Object
    kind: str
    payload: Object
    agent: str = ""


def line_of(value: Any) -> Line:
    record = as_object(value)
    if "payload" in record:
        return Line(record, word(record.get("type")).lower(), as_object(record["payload"]))
    if isinstance(record.get("msg"), dict):
        return Line(record, EVENT, record["msg"])
    if "type" in record or "role" in record:
        return Line(record, ITEM, record)
    kind = HEADER if "id" in record else word(record.get("record_type"))
    return Line(record, kind, record)


def event_of(line: Line) -> Object:
    """An event, or the item that it reports."""
    return (as_object(line.payload.get("item")) or line.payload) if line.kind == EVENT else {}


def conversation(lines: list[Line]) -> Iterator[Line]:
    """The lines, with items added for what only an event or a script holds."""
    items = [line.payload for line in lines if line.kind == ITEM]
    outputs = {_call_id(line): line for line in lines if _is_output(line)}
    unrecorded = _unrecorded_actions(lines, items)
    unspoken = _unrecorded_messages(lines, items)
    awaited: Counter[code_mode.Signature] = Counter()
    scripts: set[int] = set()
    for index, line in enumerate(lines):
        if _is_script(line):
            span, output = _span_of_script(lines, index, outputs)
            ran = [unrecorded.pop(at) for at in span if at in unrecorded]
            yield from _script_lines(line, ran, output, awaited)
            scripts.add(id(output))
        elif action := unrecorded.get(index):
            if awaited[sign := code_mode.signature(action.tool, action.arguments)]:
                awaited[sign] -= 1
            else:
                yield from _action_lines(action, _call_id(line), line, line)
        elif index in unspoken:
            yield line._replace(kind=ITEM, payload=unspoken[index])
        elif id(line) not in scripts:
            yield line


def _call_id(line: Line) -> str:
    return word(first(event_of(line) or line.payload, "call_id", "id"))


def _is_output(line: Line) -> bool:
    return line.kind == ITEM and type_of(line.payload).endswith("output")


def _is_script(line: Line) -> bool:
    item = line.payload
    is_exec = line.kind == ITEM and item.get("name") == code_mode.SCRIPT
    return is_exec and isinstance(item.get("input"), str) and not item.get("namespace")


def _unrecorded_actions(lines: list[Line], items: list[Object]) -> dict[int, Action]:
    """The actions that have no call among the items, each at the place of its first event."""
    calls = [item for item in items if type_of(item).endswith("call")]
    recorded = {word(first(call, "call_id", "id")) for call in calls}
    # Some releases save a hosted search without the id that its event has.
    has_searches = any(type_of(call) == "websearchcall" for call in calls)
    known: dict[str, tuple[int, Object]] = {}
    actions = {}
    for index, line in enumerate(lines):
        event, key = event_of(line), _call_id(line)
        if not event or (key and key in recorded) or not action_of(event, finished=False):
            continue
        place, earlier = known.get(key, (index, {})) if key else (index, {})
        known[key] = place, (event := earlier | event)
        finished = not type_of(line.payload).endswith(("begin", "started"))
        action = action_of(event, finished)
        by_user = event.get("source") == "user_shell"
        if action and not by_user and not (has_searches and action.tool == "web_search"):
            actions[place] = action
    return actions


def _unrecorded_messages(lines: list[Line], items: list[Object]) -> dict[int, Object]:
    """Messages from events, for each speaker of whom there is no item at all."""
    recorded = {word(item.get("role") or item.get("type")).lower() for item in items}
    found = []
    for index, line in enumerate(lines):
        event = event_of(line)
        speaker = _SPEAKERS.get(type_of(event), "")
        if speaker and speaker not in recorded and type_of(line.payload) != "itemstarted":
            parts = [part.get("text") for part in objects(event.get("content"))]
            text = text_of(parts or first(event, "message", "text", "summary_text"))
            key = "type" if speaker == "reasoning" else "role"
            found.append((index, {key: speaker, "content": text}))
    # A message may be reported in both the older and the newer way.
    return dict(next(same) for _, same in groupby(found, lambda entry: entry[1]))


def _span_of_script(
    lines: list[Line], start: int, outputs: dict[str, Line]
) -> tuple[range, Line | None]:
    """The lines written while a script ran, and its output."""
    call_id = _call_id(lines[start])
    output, end = outputs.get(call_id), start + 1
    while end < len(lines) and not _is_script(lines[end]):
        line, end = lines[end], end + 1
        if _is_output(line) and _call_id(line) == call_id:
            output = line  # Ids are not always unique.
            if not text_of(line.payload.get("output")).startswith("Script running"):
                break
    return range(start, end), output


def _script_lines(
    script: Line, ran: list[Action], output: Line | None, awaited: Counter[code_mode.Signature]
) -> Iterator[Line]:
    ran = list(filter(code_mode.is_telling, ran))
    actions = code_mode.unfold(script.payload["input"], ran, awaited)
    if output:
        actions = code_mode.with_output(actions, output.payload.get("output"))
    for number, action in enumerate(actions, 1):
        yield from _action_lines(action, f"{_call_id(script)}.{number}", script, output or script)


def _action_lines(action: Action, call_id: str, start: Line, end: Line) -> Iterator[Line]:
    yield start._replace(kind=ITEM, payload=action.call(call_id))
    if action.output is not None:
        yield end._replace(kind=ITEM, payload=action.result(call_id))
