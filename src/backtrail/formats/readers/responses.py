"""OpenAI Responses items: a list of them, a request, a response, or both of these."""

import re
from typing import Any

import msgspec

from backtrail.formats import chat
from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.codex.rollout import HOST_CONTEXT
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_list, as_object, objects, word
from backtrail.trajectory import StepKind

_ITEM = re.compile(r"(?!tool_call$)\w+_call(_output|_result)?$|mcp_(list_tools|approval_\w+)$")
_OWN_BLOCKS = ("input_text", "output_text")
_REQUEST = {"instructions", "tools", "previous_response_id", "max_output_tokens", "reasoning"}
_QUIET = {"reasoning_deadline", "current_time_reminder", "compaction_trigger"}
_TOOL_LISTS = {"additional_tools", "configuration_update"}
_ABSENT = {
    "item_reference": "an item is kept on the server, and is not in the log",
    "compaction": "the history was compacted, and earlier calls may not be in the log",
}
_FAKE_ID = "__fake_id__"  # What the Agents SDK gives to every item from another API.
_HANDED_OVER = "For context, here is the conversation so far"


def detect(log: Any) -> bool:
    if isinstance(log, list):
        # A chat loop may append each response whole. Responses alone are a run each.
        return any(map(_is_item, log)) or (
            any(map(_is_response, objects(log[-2:]))) and chat.is_chat(log)
        )
    if not isinstance(log, dict) or "messages" in chat.request_of(log):
        return False
    return _is_response(chat.response_of(log)) or _is_request(_request_of(log))


def read(log: Any, run: RunBuilder) -> None:
    request, response = _request_of(log), chat.response_of(log)
    run.id = word(response.get("id"))
    run.offer(request.get("tools") or response.get("tools"))
    settings = response | {key: value for key, value in request.items() if value}
    if settings.get("previous_response_id") or settings.get("conversation"):
        run.warn("the earlier history is kept on the server, and is not in the log")
    items = [
        *_items(settings.get("instructions"), "system"),
        *_items(request.get("input"), "user"),
        *_items(response.get("output"), "assistant"),
    ]
    seen = set()
    for item in items:
        # Harnesses that save the growing input along with the output have items twice.
        if word(as_object(item).get("id")) not in ("", _FAKE_ID):
            if (encoded := msgspec.json.encode(item)) in seen:
                continue
            seen.add(encoded)
        _add(run, item)


def _add(run: RunBuilder, item: Any) -> None:
    record = as_object(item)
    kind = word(record.get("type"))
    run.at(record)
    if kind in _ABSENT:
        run.warn(_ABSENT[kind])
    elif kind in _TOOL_LISTS:
        run.offer(record.get("tools"))
    elif _is_response(record):
        for inner in as_list(record["output"]):
            _add(run, inner)
    elif chat.role_of(record) == "reply" and word(record.get("content")).startswith(_HANDED_OVER):
        run.warn("a handoff summarised the earlier history, whose calls could not be read")
        run.say("thought", record["content"])
    elif not kind and "instructions" in record:  # The first line of an early Codex rollout.
        run.id = word(record.get("id"))
        run.say("system", text_of(record["instructions"]))
    elif kind not in _QUIET and "record_type" not in record:
        chat.add_message(run, item, _speaker)


def _items(value: Any, role: str) -> list[Any]:
    return [{"role": role, "content": value}] if isinstance(value, str) else as_list(value)


def _speaker(text: str) -> StepKind:
    return "system" if HOST_CONTEXT.match(text) else user_speaker(text)


def _request_of(log: Any) -> Object:
    if not isinstance(log, dict):
        return {"input": log}
    return as_object(log.get("responses_create_params")) or chat.request_of(log) or log


def _is_request(request: Object) -> bool:
    given = request.get("input")
    if isinstance(given, list):
        return chat.is_chat(given) or any(map(_is_item, given))
    model = word(request.get("model"))
    sign = not _REQUEST.isdisjoint(request) or (model and "embed" not in model)
    return isinstance(given, str) and bool(sign)


def _is_response(response: Object) -> bool:
    output = response.get("output")
    return isinstance(output, list) and (
        response.get("object") == "response" or any(map(_is_item, output))
    )


def _is_item(item: Any) -> bool:
    """Whether no other chat API spells it so."""
    if not isinstance(item, dict):
        return False
    content = item.get("content")
    if "role" not in item:
        kind = word(item.get("type")).lower()
        return bool(_ITEM.match(kind)) or (kind == "reasoning" and "summary" in item)
    if isinstance(content, list):
        return bool(content) and as_object(content[0]).get("type") in _OWN_BLOCKS
    return item.get("type") == "message" and not item.keys() & {"stop_reason", "tool_calls"}
