"""Message content: a string, or the typed blocks that chat APIs and agents build on."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any

import msgspec

from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_list, as_object, first, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind, argument_values

Speaker = Callable[[str], StepKind]
"""Says who really speaks in one piece of a message's text."""

_TEXT = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THOUGHT = {"thinking", "reasoning", "compaction"}
_ATTACHED = {"document", "search_result", "resource", "text-plain"}
_OPAQUE = {
    *("image", "image_url", "input_image", "audio", "input_audio", "input_file"),
    *("video", "computer_screenshot", "redacted_thinking", "encrypted_content"),
}
_SILENT = {*_OPAQUE, "file", "container_upload", "fallback"}
_MARKUP = {"type", "media_type", "encrypted_content", "encrypted_index", "signature"}
_CALL = compiled(r"(tool|function)[_-]?(use|call)$", re.IGNORECASE)
_RESULT = compiled(r"tool[_-]?result$", re.IGNORECASE)


def text_of(content: Any) -> str:
    """All the text in some content, its blocks joined by line feeds."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    block = as_object(content)
    kind = word(block.get("type"))
    if kind in _TEXT and (text := _own_text(block)) is not None:
        return text
    if kind in _OPAQUE and not (block.keys() & {"text", "content", "description"}):
        return ""
    if kind in _ATTACHED or kind.endswith(("_result", "_error", "_reference")):
        return "\n".join(
            value
            for key, value in argument_values(block)
            if key not in _MARKUP and not (key in ("data", "blob") and _is_encoded(value))
        )
    return msgspec.json.encode(content).decode()  # Structured data, whose keys carry meaning.


def add_content(run: RunBuilder, content: Any, speaker: Speaker) -> None:
    """Add a message's content in order. Neighbouring text of one speaker makes one step."""
    spoken: list[str] = []
    for block in as_list(content):
        block = _typed(block)
        kind = word(block.get("type")) if isinstance(block, dict) else "text"
        if kind in _TEXT or (not kind and "text" in block):
            spoken.append(text_of(block if kind else block["text"]))
        elif kind not in _SILENT:
            _add_text(run, spoken, speaker)
            spoken.clear()
            _add_block(run, block, kind)
    _add_text(run, spoken, speaker)


def add_call(run: RunBuilder, call: Any) -> None:
    """Add a call, whether it is spelt as a block or as an item of `tool_calls`."""
    if not isinstance(call, dict):
        run.call("", call)
        return
    spec = as_object(first(call, "function", "custom")) or call
    name = word(first(spec, "name", "function", "function_name", "toolName", "tool"))
    arguments = first(spec, "arguments", "args", "input", "parameters")
    call_id = first(call, "call_id", "tool_call_id", "toolCallId", "id")
    run.call(name, call if arguments is None and not name else arguments, call_id)


def _typed(block: Any) -> Any:
    """Bedrock wraps a call or a result in an object whose one key is its type."""
    for kind in ("toolUse", "toolResult") if isinstance(block, dict) and len(block) == 1 else ():
        if isinstance(inside := block.get(kind), dict):
            return inside | {"type": kind, "toolCallId": inside.get("toolUseId")}
    return block


def _add_text(run: RunBuilder, pieces: list[str], speaker: Speaker) -> None:
    if len(pieces) == 1:
        run.say(speaker(pieces[0]), pieces[0])
        return
    for kind, group in groupby(filter(None, pieces), speaker):
        run.say(kind, "\n".join(group))


def _add_block(run: RunBuilder, block: Object, kind: str) -> None:
    if kind in _THOUGHT:
        thought = first(block, "thinking", "reasoning", "text", "content")
        run.say("thought", text_of(thought or block.get("summary")))
    elif _CALL.search(kind):
        add_call(run, block)
    elif _RESULT.search(kind):
        content = first(block, "content", "output", "result", "text")
        failed = block.get("is_error") or word(as_object(content).get("type")).endswith("_error")
        call_id = first(block, "tool_use_id", "toolCallId", "tool_call_id")
        run.result(text_of(content), call_id, failed=bool(failed or block.get("status") == "error"))
    elif kind in _ATTACHED:
        run.say("result", text_of(block))  # Handed over by the user, but not the user's words.
    else:
        run.unknown("block type", kind or next(iter(block), ""))


def _own_text(block: Object) -> str | None:
    text = first(block, "text", "content", "refusal")
    return None if text is None and len(block) > 2 else text_of(text)


def _is_encoded(text: str) -> bool:
    return len(text) > 256 and " " not in text
