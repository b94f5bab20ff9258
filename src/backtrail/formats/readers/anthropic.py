"""Anthropic Messages: `system` beside the messages, and calls and results as content blocks."""

from typing import Any

from backtrail.formats import chat
from backtrail.formats.values import objects, word

read = chat.read

_OWN_BLOCKS = ("tool_use", "tool_result", "thinking")


def detect(log: Any) -> bool:
    if not chat.is_chat(log):
        return False
    request = chat.request_of(log)
    return (
        "system" in request
        or "stop_reason" in chat.response_of(log)
        or any("input_schema" in tool for tool in objects(request.get("tools")))
        or any(
            word(block.get("type")).endswith(_OWN_BLOCKS)
            for message in chat.messages_of(log)
            for block in objects(message.get("content"))
        )
    )
