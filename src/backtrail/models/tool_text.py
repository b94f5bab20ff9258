"""Tools as plain text, for a model whose server or chat template has none of its own."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from backtrail.models.completion import Json, ToolCall, tool_call

_INSTRUCTIONS = """You have these tools. An argument marked ? is optional.
{tools}

To call a tool, write:
<tool_call>{{"name": "TOOL", "arguments": {{"ARGUMENT": "VALUE"}}}}</tool_call>
Its result comes back in <tool_response> tags. When you have finished, reply without a call."""

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
# The start of our own tags, or of a token such as `<|im_end|>`, which a server would obey.
_FRAME = re.compile(r"<(?=[\s/]*+tool_(?:call|response)|\||/?s>|\w+_of_turn>)", re.IGNORECASE)
_BODY = re.compile(r"\s*(?:```\w*\s*)?")
_NAME = re.compile(r"""["']name["']\s*:\s*["']([\w.-]+)|^([\w.-]+)\(""")
_OBJECT = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)

Parsed = tuple[str, tuple[ToolCall, ...]]
"""What a reply says apart from its calls, and the calls."""


def as_text(messages: Sequence[Json], tools: Sequence[Json]) -> list[Json]:
    """The same conversation in system, user and assistant turns, with no role twice in a row."""
    turns = [_turn(message) for message in messages]
    if tools:
        listed = _fenced("\n".join(_signature(tool["function"]) for tool in tools))
        # First, so that agents with different prompts still share a cached prefix.
        turns.insert(0, ("system", _INSTRUCTIONS.format(tools=listed)))
    return [
        {"role": role, "content": "\n\n".join(text for _, text in group)}
        for role, group in groupby(turns, key=lambda turn: turn[0])
    ]


def tagged_calls(reply: str) -> Parsed:
    """The calls in `<tool_call>` tags. One that is garbled is kept, to fail as a call."""
    said: list[str] = []
    calls: list[ToolCall] = []
    before, opened, rest = reply.partition(_OPEN)
    while opened:
        said.append(before)
        body = _BODY.sub("", rest, count=1)
        # Decoded before the closing tag is sought, since an argument may quote that tag.
        value, end = _decoded(body, 0)
        tail, reopened, later = body[end:].partition(_OPEN)
        inside, closed, after = tail.partition(_CLOSE)
        if found := list(_calls_in(value)):
            calls += found
            if closed and _OBJECT.match(inside.lstrip()):  # Another call in the same tags.
                after = _OPEN + tail
            rest = (after if closed else tail) + reopened + later
        else:
            written = (body[:end] + inside).strip()
            name = _NAME.search(written)
            calls.append(ToolCall(name[1] or name[2] if name else "unnamed", written))
            rest = after + reopened + later
        before, opened, rest = rest.partition(_OPEN)
    return ("".join([*said, before]).strip() if calls else reply), tuple(calls)


def written_calls(reply: str, tools: Sequence[Json]) -> Parsed:
    """The tagged calls, or else each JSON object that names one of the tools."""
    text, calls = tagged_calls(reply)
    if calls:
        return text, calls
    return _bare_calls(reply, {tool["function"]["name"] for tool in tools})


def _bare_calls(reply: str, names: Collection[str]) -> Parsed:
    said, calls, kept, at = "", list[ToolCall](), 0, 0
    while match := _OBJECT.search(reply, at):
        value, end = _decoded(reply, match.start())
        at = match.end()
        if found := [call for call in _calls_in(value) if call.name in names]:
            said += reply[kept : match.start()]
            calls += found
            kept = at = end
    if not calls:
        return reply, ()
    said += reply[kept:]
    return re.sub(r"```\w*[\s\[\],]*```|^[\s\[\],]*$", "", said).strip(), tuple(calls)


def _decoded(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that starts there, and where it ends."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def _calls_in(value: Any) -> Iterator[ToolCall]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("name"), str):
            beside = {key: item[key] for key in item if key != "name"}
            yield tool_call(item["name"], item.get("arguments", item.get("parameters", beside)))


def _turn(message: Json) -> tuple[str, str]:
    content = message.get("content") or ""
    if message["role"] == "tool":
        return "user", f"<tool_response>\n{_fenced(content)}\n</tool_response>"
    calls = [_written(call["function"]) for call in message.get("tool_calls") or ()]
    return message["role"], "\n".join(filter(None, [content, *calls]))


def _written(function: Json) -> str:
    call = {"name": function["name"], "arguments": arguments_of(function)}
    return _OPEN + _FRAME.sub(r"\\u003c", json.dumps(call, ensure_ascii=False)) + _CLOSE


def arguments_of(function: Json) -> Any:
    """Those of a past call: decoded, or as they were written if they are not JSON."""
    try:
        return json.loads(function["arguments"] or "{}")
    except (ValueError, RecursionError):
        return function["arguments"]


def _fenced(text: str) -> str:
    return _FRAME.sub("&lt;", text)


def _signature(function: Json) -> str:
    fields = _fields(function.get("parameters") or {})
    return f"- {function['name']}({fields}): {function.get('description', '')}"


def _fields(schema: Json) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_described(field)}"
        for name, field in schema.get("properties", {}).items()
    )


def _described(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    return _type_of(schema) + (f" ({schema['description']})" if "description" in schema else "")


def _type_of(schema: Json) -> str:
    if "enum" in schema:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in schema["enum"])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(map(_described, choices))
    if "items" in schema:
        return f"[{_described(schema['items'])}]"
    if "properties" in schema:
        return f"{{{_fields(schema)}}}"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)
