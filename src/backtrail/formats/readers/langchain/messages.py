"""LangChain's messages, in any of their three encodings, put in the common chat spelling."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import ROLES, add_message, role_of
from backtrail.formats.items import add_item
from backtrail.formats.readers.langchain.content import (
    CLIENT_CALLS,
    blocks_of,
    calls_of,
    join,
    kind_of,
    thought_of,
)
from backtrail.formats.speakers import SUMMARIES, user_speaker
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.trajectory import StepKind

_KINDS = {"human", "ai", "system", "tool", "function", "chat", "generic", "remove"}
_FIELDS = {"additional_kwargs", "response_metadata", "tool_call_id"}
_FRAGMENTS = {"input_json_delta", "tool_call_chunk"}


def is_message(value: Any) -> bool:
    """Whether it is LangChain's own, and not a plain chat message, which a state may hold too."""
    if not isinstance(value, dict):
        return False
    if "type" not in value:
        return "additional_kwargs" in value and "role" in value
    kind, fields = _unwrap(value)
    return (
        kind in _KINDS
        and ("content" in fields or "lc" in value)
        and (kind in ("human", "ai") or "lc" in value or not _FIELDS.isdisjoint(fields))
    )


def convert(values: Iterable[Any]) -> Iterator[tuple[Object, Object]]:
    """Each message, with the object of the log that it starts in. Streamed chunks are joined."""
    pairs = ((_spell(value), as_object(value)) for value in values)
    for stream, group in groupby(pairs, lambda pair: _stream_of(pair[0])):
        if stream is None:
            yield from group
        else:
            chunks, places = zip(*group, strict=True)
            yield join(list(chunks)), places[0]


def is_summary(message: Object) -> bool:
    source = as_object(message.get("additional_kwargs")).get("lc_source")
    return role_of(message) in ("user", "system") and (
        source == "summarization" or word(message.get("content")).startswith(SUMMARIES)
    )


def add(run: RunBuilder, message: Object, peer: bool = False) -> None:
    """Add a converted message. A tool's `artifact` is not read: no model ever sees it."""

    def speaker(text: str) -> StepKind:
        return "result" if peer else "thought" if run.agent else user_speaker(text)

    if is_summary(message):
        run.warn("the history was summarised, and earlier calls may not be in the log")
        run.say("thought", text_of(message.get("content")))
    elif role_of(message) == "reply":
        _add_reply(run, message)
    elif message.get("role") != "remove":
        add_message(run, message, speaker)


def _add_reply(run: RunBuilder, message: Object) -> None:
    extra = as_object(message.get("additional_kwargs"))
    run.say("thought", text_of(thought_of(first(extra, "reasoning_content", "reasoning"))))
    blocks = [*as_list(extra.get("tool_outputs")), *blocks_of(message), extra.get("refusal") or ""]
    blocks = [b for b in blocks if b and kind_of(b) not in CLIENT_CALLS | _FRAGMENTS]
    for hosted, group in groupby(blocks, _is_item):
        if hosted:
            for item in objects(list(group)):
                add_item(run, item)
        else:
            content = list(group)
            only_text = len(content) == 1 and isinstance(content[0], str)
            add_message(run, {"role": "ai", "content": content[0] if only_text else content})
    add_message(run, {"role": "ai", "tool_calls": calls_of(message)})


def _unwrap(value: Object) -> tuple[str, Object]:
    name, fields = word(value.get("type")), as_object(value.get("data")) or value
    if name == "constructor":  # The last of the ids is the class.
        name, fields = word(["", *as_list(value.get("id"))][-1]), as_object(value.get("kwargs"))
    return name.lower().removesuffix("chunk").removesuffix("message"), fields


def _spell(value: Any) -> Object:
    if isinstance(value, str):
        return {"role": "user", "content": value}
    if isinstance(value, list) and len(value) == 2:
        return {"role": value[0], "content": value[1]}
    kind, fields = _unwrap(message := as_object(value))
    if kind not in _KINDS:
        return message
    name = text_of([message.get("type"), *as_list(message.get("id") if "lc" in message else "")])
    role = kind if kind in (*ROLES, "remove") else fields.get("role")
    return fields | {"role": role, "chunk": name.endswith("Chunk")}


def _stream_of(message: Object) -> str | None:
    is_piece = message.get("chunk") is True and role_of(message) == "reply"
    return word(message.get("id")) if is_piece else None


def _is_item(block: Any) -> bool:
    """OpenAI's hosted tools leave their items among the blocks."""
    kind = kind_of(block)
    return (kind.startswith("mcp_") and "_tool_" not in kind) or (
        kind.endswith(("_call", "_call_output")) and kind != "server_tool_call"
    )
