"""What a chat model answers, wherever it runs, and what that costs."""

import json
from threading import Lock
from typing import Any

from msgspec import Struct

from backtrail.errors import ModelError, UsageError
from backtrail.text.surrogates import mended

Json = dict[str, Any]

CUT_OFF = "the reply was cut off by the token limit"
TOO_LONG = "the prompt does not fit in the model's context"
CLOSED = "the model was closed before it answered"


class ToolCall(Struct, frozen=True):
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""


class Completion(Struct, frozen=True):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    thought: str = ""
    tokens: int = 0
    """Of the prompt and the reply together."""


class Budget:
    """Checked before a request and charged after it, so those in flight may overrun it."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.spent = 0
        self.written = 0
        """The part of `spent` that is known to be replies."""
        self._lock = Lock()

    def check(self) -> None:
        if self.limit is not None and self.spent >= self.limit:
            raise UsageError(f"the token budget of {self.limit:,} is spent: resume with more")

    def charge(self, tokens: int, written: int = 0) -> None:
        with self._lock:
            self.spent += tokens
            self.written += written


def tool_call(name: str, arguments: Any) -> ToolCall:
    """The arguments may be text, an object or missing."""
    if arguments in (None, ""):
        arguments = {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return ToolCall(mended(name), mended(arguments))


def definition(name: str, description: str, parameters: Json) -> Json:
    """An entry of `tools`, in the shape of OpenAI's Chat Completions."""
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def call_entry(id: str, name: str, arguments: object) -> Json:
    """An entry of a message's `tool_calls`."""
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def split_thought(text: str) -> tuple[str, str]:
    """The reasoning that opens a reply between `<think>` tags, and the rest."""
    head, closed, rest = text.partition("</think>")
    before, opened, thought = head.partition("<think>")
    if not opened or before.strip():
        return "", text
    if not closed:
        raise ModelError("the reply ends in the middle of its reasoning")
    return thought.strip(), rest.strip()


def opened_thought(prompt: str) -> str:
    """The start of a reply that its prompt holds: a template may open the thought for its model."""
    return "<think>" if prompt.rstrip().endswith("<think>") else ""
