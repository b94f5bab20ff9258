"""The Chat Completions API."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from backtrail.formats import chat
from backtrail.formats.blocks import text_of
from backtrail.formats.values import Object, as_list, as_object, objects
from backtrail.guard import Decision
from backtrail.serving.histories import Choice, History
from backtrail.serving.proxy import wire
from backtrail.serving.proxy.wire import MalformedError, UnguardableError, UpstreamError

_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")
_HEAD = ("id", "object", "created", "model")


class ChatExchange:
    rewritten: Object | None = None

    def __init__(self, request: Object) -> None:
        if not isinstance(request.get("messages"), list):
            raise UnguardableError("it has no list of `messages`")
        if "audio" in as_list(request.get("modalities")):
            raise UnguardableError("a spoken answer cannot be checked")
        tools = [*as_list(request.get("tools")), *as_list(request.get("functions"))]
        tools = [as_object(tool).get("custom") or tool for tool in tools]
        self.history = History.read(chat.read, {"messages": request["messages"], "tools": tools})
        self._whole: Object = {}
        self._chunks: list[Object] = []
        self._indexes: list[int] = []

    def read(self, answer: bytes) -> list[Choice]:
        if wire.is_stream(answer):
            self._chunks = wire.events_in(answer)
            messages = _assembled(self._chunks)
            self._indexes = list(messages)
            return [_choice(message) for message in messages.values()]
        self._whole = wire.object_in(answer)
        if not (choices := _all_objects(self._whole.get("choices"))):
            if error := self._whole.get("error"):
                raise UpstreamError(msgspec.json.encode({"error": error}))
            raise MalformedError("it has no choices")
        return [_choice(choice.get("message")) for choice in choices]

    def replaced(self, reasons: Mapping[int, str]) -> bytes:
        if self._chunks:
            return self._replaced_stream({self._indexes[n]: text for n, text in reasons.items()})
        choices = list(self._whole["choices"])
        for n, reason in reasons.items():
            choices[n] = _saying(choices[n].get("index", n), "message", reason, "stop")
        return msgspec.json.encode(self._whole | {"choices": choices})

    def remember(self, decisions: Sequence[Decision]) -> None:
        """Every request brings its whole history."""

    def _replaced_stream(self, reasons: Mapping[int, str]) -> bytes:
        first = next(chunk for chunk in self._chunks if chunk.get("choices"))
        head = {key: first[key] for key in _HEAD if key in first}
        chunks = []
        for index, reason in reasons.items():
            chunks.append(head | {"choices": [_saying(index, "delta", reason, None)]})
            ending = {"index": index, "delta": {}, "finish_reason": "stop"}
            chunks.append(head | {"choices": [ending]})
        for chunk in self._chunks:
            kept = [it for it in objects(chunk.get("choices")) if _index(it) not in reasons]
            if kept or chunk.get("usage"):
                chunks.append(chunk | {"choices": kept})
        return wire.stream_of(chunks) + wire.DONE


def _saying(index: int, field: str, text: str, finish_reason: str | None) -> Object:
    message = {"role": "assistant", "content": text}
    return {"index": index, field: message, "logprobs": None, "finish_reason": finish_reason}


def _choice(message: Any) -> Choice:
    if not isinstance(message, dict):
        raise MalformedError("a choice has no message")
    # In a log these are two spellings of one thing, but a client might act on both.
    calls = _all_objects(message.get("tool_calls"))
    if (legacy := message.get("function_call")) and any(as_object(legacy).values()):
        calls = [*calls, legacy]
    said = message | {"role": "assistant", "tool_calls": calls, "function_call": None}
    return Choice(History.read(chat.read, [said]).steps)


def _assembled(chunks: list[Object]) -> dict[int, Object]:
    """The message of each choice, by its index."""
    messages: dict[int, Object] = {}
    finished = set()
    for chunk in chunks:
        if error := chunk.get("error"):
            raise UpstreamError(wire.stream_of([{"error": error}]))
        for choice in _all_objects(chunk.get("choices")):
            if choice.get("message") and not choice.get("delta"):
                raise MalformedError("a chunk holds a whole message")
            _extend(messages.setdefault(_index(choice), {}), as_object(choice.get("delta")))
            if choice.get("finish_reason"):
                finished.add(_index(choice))
    if not messages or finished != messages.keys():
        raise MalformedError("the stream ended before the answer did")
    return messages


def _extend(message: Object, delta: Object) -> None:
    for key in _TEXTS:
        if delta.get(key):
            message[key] = message.get(key, "") + text_of(delta[key])
    if legacy := delta.get("function_call"):
        _extend_call(message.setdefault("function_call", {}), legacy)
    for part in _all_objects(delta.get("tool_calls")):
        call = _continued(message.setdefault("tool_calls", []), part)
        for kind in ("function", "custom"):
            if part.get(kind):
                _extend_call(call.setdefault(kind, {}), part[kind])


def _continued(calls: list[Object], part: Object) -> Object:
    """Some servers give every call the same index, or none, and only a new id tells them apart."""
    index, call_id = _index(part), part.get("id")
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or (call_id and call["id"] not in (None, call_id) and _is_named(part)):
        calls.append(call := {"index": index, "id": None})
    call["id"] = call["id"] or call_id or None
    return call


def _is_named(part: Object) -> bool:
    return bool(as_object(part.get("function") or part.get("custom")).get("name"))


def _extend_call(call: Object, part: Any) -> None:
    if not isinstance(part, dict):
        raise MalformedError("a call is not an object")
    for key in ("name", "arguments", "input"):
        is_repeated = key == "name" and part.get(key) == call.get(key)
        if part.get(key) and not is_repeated:
            piece = part[key]
            text = piece if isinstance(piece, str) else msgspec.json.encode(piece).decode()
            call[key] = call.get(key, "") + text


def _index(part: Object) -> int:
    if not isinstance(index := part.get("index") or 0, int):
        raise MalformedError("an index is not a number")
    return index


def _all_objects(value: Any) -> list[Object]:
    if value and not (isinstance(value, list) and all(isinstance(it, dict) for it in value)):
        raise MalformedError("its choices or calls are not a list of objects")
    return value or []
