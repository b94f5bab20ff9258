"""What an AI message of LangChain holds: its blocks and its calls, whole or streamed in chunks."""

from collections import Counter
from itertools import groupby
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.values import Object, as_list, as_object, first, objects, word

CLIENT_CALLS = {"tool_use", "tool_call", "invalid_tool_call", "function_call", "custom_tool_call"}


def calls_of(message: Object) -> list[Any]:
    """Each call once, though it may be parsed, unparsed, and in the provider's own spelling."""
    extra = as_object(message.get("additional_kwargs"))
    calls = [*as_list(message.get("tool_calls")), *as_list(message.get("invalid_tool_calls"))]
    blocks = [block for block in blocks_of(message) if kind_of(block) in CLIENT_CALLS]
    for copies in extra.get("tool_calls"), extra.get("function_call"), blocks:
        ids, names = set(map(id_of, calls)), Counter(map(_name_of, calls))
        for call in objects(copies):
            names[name := _name_of(call)] -= 1
            known = id_of(call) in ids if id_of(call) and "" not in ids else names[name] >= 0
            calls += [] if known else [call]
    return calls


def id_of(call: Any) -> str:
    return word(first(as_object(call), "call_id", "id"))


def blocks_of(message: Object) -> list[Any]:
    return list(map(_standard, as_list(message.get("content"))))


def _standard(block: Any) -> Any:
    if (kind := kind_of(block)) == "non_standard":
        return block.get("value")
    if kind == "reasoning_content":  # Bedrock's.
        return {"type": "reasoning", "reasoning": thought_of(block.get(kind))}
    return block


def thought_of(value: Any) -> Any:
    return first(value, "summary", "text") if isinstance(value, dict) else value


def kind_of(block: Any) -> str:
    return word(block.get("type")) if isinstance(block, dict) else "text"


def join(chunks: list[Object]) -> Object:
    if len(chunks) == 1:
        return chunks[0]
    spelt: list[list[Object]] = []
    open_calls: dict[str, list[Object]] = {}
    for piece in (piece for chunk in chunks for piece in objects(chunk.get("tool_call_chunks"))):
        call = open_calls.get(index := word(piece.get("index")))
        # A piece that names a tool or has a new id starts a call, whatever its index.
        if (
            not call
            or (piece.get("name") and not index)
            or id_of(piece) not in ("", id_of(call[0]))
        ):
            spelt.append(call := [])
        open_calls[index] = call
        call.append(piece)
    calls: list[Any] = [
        {"id": id_of(call[0]), "name": _joined(call, "name"), "args": _joined(call, "args")}
        for call in spelt
    ]
    calls += (call for c in chunks if not c.get("tool_call_chunks") for call in calls_of(c))
    extras = [as_object(chunk.get("additional_kwargs")) for chunk in chunks]
    blocks = (block for chunk in chunks for block in blocks_of(chunk))
    content: list[Any] = []
    for kind, group in groupby(blocks, kind_of):
        if kind in ("text", "thinking", "reasoning"):
            pieces = [b if isinstance(b, dict) else {kind: b} for b in group]
            content.append({"type": kind, kind: _joined(pieces, kind)})
        elif kind not in CLIENT_CALLS:
            content += group
    extra = {"reasoning_content": _joined(extras, "reasoning_content")}
    return {"role": "ai", "content": content, "tool_calls": calls, "additional_kwargs": extra}


def _joined(pieces: list[Object], key: str) -> str:
    return "".join(text_of(piece.get(key)) for piece in pieces)


def _name_of(call: Any) -> str:
    return word((as_object(as_object(call).get("function")) or as_object(call)).get("name"))
