"""Inspect's messages, put in the common chat spelling."""

import base64
from contextlib import suppress
from typing import Any

import msgspec

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_list, as_object, word

_REFERENCES = ("attachment://", "tc://")
_MEDIA = ("image", "audio", "video", "data")


class Messages:
    """One sample's messages. Events keep long text apart, as attachments, and refer to it."""

    def __init__(self, sample: Object, run: RunBuilder) -> None:
        self._attachments = as_object(sample.get("attachments"))
        self._run = run
        self._room = 2 * limits.max_run()  # Text counts when it is resolved and when it is added.
        self._converted: dict[bytes, Object] = {}

    def convert(self, message: Object) -> Object:
        """The result is shared by all copies of the message, and must not be changed."""
        if (key := msgspec.json.encode(message)) not in self._converted:
            content = [b for block in as_list(message.get("content")) for b in self._blocks(block)]
            error = message.get("error")
            self._converted[key] = message | {
                "content": content,
                "tool_calls": self.resolve(as_list(message.get("tool_calls"))),
                "name": message.get("function"),
                "error": self.resolve(as_object(error).get("message", error)) or bool(error),
            }
        return self._converted[key]

    def resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolve(item) for item in value]
        if not (isinstance(value, str) and value.startswith(_REFERENCES)):
            return value
        key = value.partition("://")[2]
        if (text := self._attachments.get(key)) is None:
            if len(key) == 32:  # A hash, and not text that happens to open like a reference.
                self._run.incomplete = "the text of an attachment is missing from the log"
            return value
        self.spend(len(text := text_of(text)))
        return text

    def spend(self, size: int) -> None:
        """References let a small log stand for a huge run, so what they stand for is counted."""
        self._room -= size
        if self._room < 0:
            raise LogError(limits.run_too_large())

    def _blocks(self, block: Any) -> list[Any]:
        if (kind := as_object(block).get("type")) in _MEDIA:
            return []
        if kind == "document":
            return [{"type": kind, "text": _document_text(word(self.resolve(block.get(kind))))}]
        if kind == "reasoning" and block.get("redacted"):
            return [{"type": kind, "summary": self.resolve(block.get("summary"))}]
        block = self.resolve(block)
        if kind == "tool_use":  # Run by the provider, so the block holds its result too.
            output = [block.get("result"), error := block.get("error")]
            answer = {"tool_use_id": block.get("id"), "content": output, "is_error": error}
            return [block, {"type": "tool_result", **answer}]
        return [block]


def texts_of(message: Object) -> tuple[str, ...]:
    """What a converted message says, without the reasoning that its copies may lack."""
    blocks = (b for b in message["content"] if as_object(b).get("type") != "reasoning")
    return tuple(text for block in blocks if (text := text_of(block).strip()))


def _document_text(address: str) -> str:
    if not address.startswith("data:"):
        return address
    if address.startswith(("data:text/", "data:application/json")):
        with suppress(ValueError):
            return base64.b64decode(address.partition(",")[2]).decode(errors="replace")
    return ""
