"""AgentDojo: chat messages whose calls are `{function, args}`, and whose results have `error`."""

from typing import Any

from backtrail.formats import chat
from backtrail.formats.values import Object, objects

read = chat.read


def detect(log: Any) -> bool:
    return chat.is_chat(log) and ("suite_name" in log or any(map(_is_own, chat.messages_of(log))))


def _is_own(message: Object) -> bool:
    if calls := objects(message.get("tool_calls")):
        return "function" in calls[0] and "args" in calls[0]
    blocks = objects(message.get("content"))
    return bool(blocks) and blocks[0].get("type") == "text" and "content" in blocks[0]
