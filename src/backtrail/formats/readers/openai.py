"""OpenAI Chat Completions: a list of messages, a request, a response, or both of these."""

from typing import Any

from backtrail.formats import chat
from backtrail.formats.values import as_object, objects

read = chat.read


def detect(log: Any) -> bool:
    choices = objects(chat.response_of(log).get("choices"))
    return chat.is_chat(log) or any("role" in as_object(c.get("message")) for c in choices)
