"""The events of `codex exec --json`. An item is reported as it starts, changes and completes."""

from collections.abc import Iterator
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.format import Part
from backtrail.formats.items import add_item
from backtrail.formats.readers.codex.actions import action_of, type_of
from backtrail.formats.values import Object, as_object, first, objects, word
from backtrail.trajectory import StepKind

_OPENINGS = ("thread.started", "session.created")
_COMPLETED = "item.completed"
_ITEM_EVENTS = ("item.started", "item.updated", _COMPLETED)
_BOOKKEEPING = {*_OPENINGS, "turn.started", "turn.completed", "turn.failed", "error"}
_SPOKEN: dict[str, StepKind] = {
    **dict.fromkeys(("agentmessage", "assistantmessage", "plan"), "reply"),
    "reasoning": "thought",
}


def detect(log: Any) -> bool:
    for record in map(as_object, log if isinstance(log, list) else ()):
        if "role" in record or "payload" in record or "uuid" in record:
            return False
        if _thread_of(record) or _item_of(record):
            return True
    return False


def parts(record: Any) -> Iterator[Part]:
    yield Part(_thread_of(as_object(record)), record)


def read(log: list[Any], run: RunBuilder) -> None:
    records = [as_object(record) for record in log]
    lives = list(_lives(records))
    latest = dict(zip(lives, records, strict=True))
    for position, (life, record) in enumerate(zip(lives, records, strict=True)):
        run.at(record)
        run.id = run.id or _thread_of(record)
        if item := _item_of(record):
            if life == position:  # Where it started, but with all that is known of it by the end.
                _add_start(run, _item_of(latest[life]), f"item_{life}")
            if latest[life] is record:
                _add_end(run, item, f"item_{life}", completed=type_of(record) == _COMPLETED)
        elif type_of(record) not in _BOOKKEEPING:
            run.unknown("record type", record.get("type"))


def _thread_of(record: Object) -> str:
    return word(first(record, "thread_id", "session_id")) if type_of(record) in _OPENINGS else ""


def _item_of(record: Object) -> Object:
    return as_object(record.get("item")) if type_of(record) in _ITEM_EVENTS else {}


def _lives(records: list[Object]) -> Iterator[int]:
    """For each record, the position of the first about the same item. Ids restart on resuming."""
    running: dict[tuple[str, str], int] = {}
    for position, record in enumerate(records):
        item, kind = _item_of(record), type_of(record)
        key = type_of(item), word(item.get("id"))
        if kind in _OPENINGS:
            running.clear()
        if kind == "item.started":
            running[key] = position
        if kind == _COMPLETED:
            yield running.pop(key, position)
        else:
            yield running.setdefault(key, position) if item else position


def _add_start(run: RunBuilder, item: Object, call_id: str) -> None:
    kind = type_of(item)
    if action := action_of(item, finished=False):
        add_item(run, action.call(call_id))
        if action.tool == "spawn_agent":
            run.warn("a subagent's calls are not in this stream, but in its session's rollout")
    elif kind in _SPOKEN:
        run.say(_SPOKEN[kind], text_of(item.get("text")))
    elif kind == "todolist":
        run.say("thought", text_of([todo.get("text") for todo in objects(item.get("items"))]))
    elif kind != "error":
        run.unknown("item type", first(item, "type", "item_type"))
        if "status" in item or kind.endswith("call"):  # Some action: better vague than lost.
            fields = {k: v for k, v in item.items() if k not in ("id", "type", "status")}
            run.call(item.get("type"), fields)


def _add_end(run: RunBuilder, item: Object, call_id: str, completed: bool) -> None:
    if (action := action_of(item, finished=True)) and (completed or action.output):
        add_item(run, action.result(call_id))
