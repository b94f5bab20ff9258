"""A run in TRL's conversational format."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from backtrail.models.completion import Json, call_entry, definition
from backtrail.models.tool_text import as_text
from backtrail.privacy import Masker
from backtrail.redacting import masked_step, masked_tool
from backtrail.trajectory import Step, Tool, Trajectory

Style = Literal["native", "text"]

_FIELDS = {"reply": "content", "thought": "reasoning_content"}
_NO_PARAMETERS = {"type": "object", "properties": {}}
_LARGEST = 2**63 - 1


def messages_of(run: Trajectory, masker: Masker | None = None) -> list[Json]:
    """The main agent's conversation, as far as its last message. Masking changes no turn."""
    messages: list[Json] = []
    ids: dict[int, str] = {}
    for step in run.steps:
        if step.agent:
            continue
        step = masked_step(step, masker) if masker else step
        if step.kind in ("system", "user"):
            messages.append({"role": step.kind, "content": step.text})
        elif step.kind == "result":
            known = {"name": step.tool, "tool_call_id": ids.get(step.answers)}
            given = {key: value for key, value in known.items() if value}
            messages.append({"role": "tool", **given, "content": step.text})
        else:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            _add(messages[-1], step, ids)
    while messages and not _answers(messages[-1]):
        messages.pop()
    return messages


def tools_of(tools: Sequence[Tool], masker: Masker | None = None) -> list[Json]:
    shown = (masked_tool(tool, masker) if masker else tool for tool in tools)
    return [
        definition(it.name, it.description, _loadable(it.parameters or _NO_PARAMETERS))
        for it in shown
    ]


def styled(style: Style, tools: list[Json], **columns: list[Json]) -> Json:
    """A row. As text, the tools are listed in its first column, as `hf:` and `chat-text:` do."""
    if style == "native":
        return {**columns, "tools": tools}
    return {
        name: as_text(list(map(_on_the_wire, messages)), () if place else tools)
        for place, (name, messages) in enumerate(columns.items())
    }


def _add(message: Json, step: Step, ids: dict[int, str]) -> None:
    if step.kind == "call":
        # Numbered afresh, so that runs can share a prefix. Mistral's templates want 9 characters.
        ids[step.number] = f"call{len(ids) + 1:05}"
        call = call_entry(ids[step.number], step.tool, _loadable(step.arguments))
        message.setdefault("tool_calls", []).append(call)
    else:
        field = _FIELDS[step.kind]
        message[field] = "\n\n".join(filter(None, [message.get(field), step.text]))


def _answers(message: Json) -> bool:
    return message["role"] == "assistant" and bool(message["content"] or "tool_calls" in message)


def _on_the_wire(message: Json) -> Json:
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = [{"function": it | {"arguments": json.dumps(it["arguments"])}} for it in functions]
    return message | {"tool_calls": calls}


def _loadable(value: Any) -> Any:
    """One integer of over 64 bits would make `datasets` refuse the whole file."""
    if isinstance(value, dict):
        return {key: _loadable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_loadable, value))
    return str(value) if isinstance(value, int) and abs(value) > _LARGEST else value
