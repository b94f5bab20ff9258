"""One turn of a model, as each API sends it: whole, or as a stream of events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

Json = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple[tuple[str, Json | str], ...] = ()
    status: int = 200


def _id(prefix: str) -> str:
    return prefix + uuid4().hex[:24]


def _pieces(text: str) -> list[str]:
    """About three deltas, so that a reader has to join them."""
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _encoded(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat(turn: Turn, request: Json) -> Json:
    """OpenAI Chat Completions."""
    message: Json = {"role": "assistant", "content": turn.text or None}
    if turn.calls:
        functions = [{"name": name, "arguments": _encoded(args)} for name, args in turn.calls]
        message["tool_calls"] = [
            {"id": _id("call_"), "type": "function", "function": function} for function in functions
        ]
    reason = "tool_calls" if turn.calls else "stop"
    return {
        "id": _id("chatcmpl-"),
        "object": "chat.completion",
        "created": 1,
        "model": request.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def chat_events(whole: Json, request: Json) -> Iterator[Json | str]:
    head = {key: whole[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    [choice] = whole["choices"]

    def chunk(reason: str | None = None, **delta: Any) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk(role="assistant", content="")
    for piece in _pieces(choice["message"]["content"] or ""):
        yield chunk(content=piece)
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk(tool_calls=[opening])
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk(choice["finish_reason"])
    if (request.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def responses(turn: Turn, request: Json) -> Json:
    """OpenAI Responses."""
    items = [_call_item(name, arguments) for name, arguments in turn.calls]
    if turn.text:
        part = {"type": "output_text", "text": turn.text, "annotations": []}
        items.insert(0, {"type": "message", "role": "assistant", "content": [part]})
    return {
        "id": _id("resp_"),
        "object": "response",
        "created_at": 1,
        "model": request.get("model"),
        "status": "completed",
        "output": [item | {"id": _id("item_"), "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 1,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 1,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 2,
        },
    }


def _call_item(tool: str, arguments: Json | str) -> Json:
    namespace, _, name = tool.rpartition(".")
    item = {"call_id": _id("call_"), "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(arguments, str):
        return item | {"type": "custom_tool_call", "input": arguments}
    return item | {"type": "function_call", "arguments": json.dumps(arguments)}


def responses_events(whole: Json, request: Json) -> Iterator[Json]:
    events = [("created", {"response": whole | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(whole["output"]):
        events += [(kind, {"output_index": index} | rest) for kind, rest in _item_events(item)]
    events.append(("completed", {"response": whole}))
    for number, (kind, rest) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number} | rest


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    opening, at = item | {"status": "in_progress"}, {"item_id": item["id"]}
    if item["type"] == "message":
        [part], at = item["content"], at | {"content_index": 0}
        yield "output_item.added", {"item": opening | {"content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for piece in _pieces(part["text"]):
            yield "output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    else:
        field = "input" if "input" in item else "arguments"
        yield "output_item.added", {"item": opening | {field: ""}}
        for piece in _pieces(item[field]):
            yield f"{item['type']}_{field}.delta", at | {"delta": piece}
        yield f"{item['type']}_{field}.done", at | {field: item[field]}
    yield "output_item.done", {"item": item}


def messages(turn: Turn, request: Json) -> Json:
    """Anthropic Messages."""
    blocks: list[Json] = [{"type": "text", "text": turn.text}] if turn.text else []
    blocks += [
        {"type": "tool_use", "id": _id("toolu_"), "name": name, "input": arguments}
        for name, arguments in turn.calls
    ]
    return {
        "id": _id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": blocks,
        "stop_reason": "tool_use" if turn.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def messages_events(whole: Json, request: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            opening = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            opening, pieces = block | {"input": {}}, _pieces(_encoded(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


PROTOCOLS = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/responses": (responses, responses_events),
    "/v1/messages": (messages, messages_events),
}
