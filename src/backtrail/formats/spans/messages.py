"""Messages as instrumentations record them, turned into items: steps that may be repeats."""

from typing import Any

from msgspec import Struct

from backtrail.formats.blocks import add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message, role_of
from backtrail.formats.spans.attributes import REDACTED, decoded
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word
from backtrail.trajectory import StepKind

_ROLES = {"tool-call": "assistant", "tool-response": "tool", "chatbot": "assistant"}
_CALLS = ("toolUse", "function_call", "functionCall")
_RESULTS = ("toolResult", "function_response", "functionResponse")
_MEDIA = {"blob", "uri", "binary", "image-url", "audio-url", "video-url", "document-url"}
_UNTYPED_MEDIA = {"image", "video", "cachePoint", "inline_data", "file_data"}
_BLOCK_KEYS = {"text", "reasoningContent", *_CALLS, *_RESULTS, *_UNTYPED_MEDIA}
_BLOCK_TYPES = ("text", "tool_use", "tool_call", "tool_result", "thinking", "image", "image_url")
_PEERS = "For context:"  # How Google's ADK relays other agents, in the user's role.


class Item(Struct, eq=False):
    """One thing said or done, as one span tells it."""

    kind: StepKind
    text: str = ""
    tool: str = ""
    arguments: Object = {}
    id: str = ""
    failed: bool = False
    cut: bool = False


class Items(RunBuilder):
    """Collects what the chat routines would write, so that repeats can be left out first."""

    def __init__(self, run: RunBuilder) -> None:
        super().__init__({})
        self.found: list[Item] = []
        self.cut = False
        self.redacted = False
        self.absent = False
        """For a tool's input: the span has no attribute for it."""
        self._run = run

    def say(self, kind: StepKind, text: str) -> None:
        if self._shown(text).strip():
            self.found.append(Item(kind, text))

    def call(self, tool: Any, arguments: Any, call_id: Any = None) -> None:
        parsed, cut = decoded(self._shown(arguments))
        if not isinstance(parsed, dict):
            parsed = {} if parsed in (None, "") else {"input": parsed}
        self.cut |= cut
        self.found.append(Item("call", "", word(tool), parsed, word(call_id), cut=cut))

    def result(self, text: str, call_id: Any = None, tool: Any = "", failed: bool = False) -> None:
        self.found.append(Item("result", self._shown(text), word(tool), {}, word(call_id), failed))

    def offer(self, definitions: Any) -> None:
        self._run.offer(definitions)

    def warn(self, warning: str) -> None:
        self._run.warn(warning)

    def clear(self) -> None:
        self.found, self.cut, self.redacted = [], False, False

    def add(self, messages: Any, role: str) -> None:
        """Add messages, perhaps still encoded. Text that is no message is spoken in `role`."""
        value, cut = decoded(messages)
        if not (listed := _messages_in(value)):
            cut |= isinstance(value, str) and value.startswith(('[{"role"', '[{"parts"'))
            if value != []:
                add_message(self, {"role": role, "content": text_of(messages)})
        elif cut and "type" not in listed[-1] and len(listed[-1]) == 1:
            listed.pop()  # The cut left only its role.
        for message in listed:
            self.add_message(message, role)
        self.cut |= cut
        if cut and self.found:
            last = self.found[-1]
            last.cut = True
            if last.kind == "call" and not last.tool:  # Too little is left to tell it by.
                self.found.pop()

    def add_message(self, message: Object, role: str) -> None:
        if "type" in message and "role" not in message:
            add_message(self, message)
            return
        role = word(message.get("role")).lower() or role
        content = first(message, "parts", "content")
        blocks = [_block(part) for part in as_list(content)]
        message = message | {"role": _ROLES.get(role, role), "content": blocks}
        if role_of(message) != "result":
            relayed = bool(blocks) and text_of(blocks[0]) == _PEERS and role == "user"
            add_message(self, {"role": "tool", "content": blocks} if relayed else message)
        elif any(as_object(block).get("type") == "tool_result" for block in blocks):
            add_content(self, blocks, lambda _: "result")
        else:
            call_id = first(message, "tool_call_id", "id")
            add_message(self, message | {"content": content, "tool_call_id": call_id})

    def _shown(self, value: Any) -> Any:
        if value != REDACTED:
            return value
        self.redacted = True
        return ""


def blocks_in(content: Any) -> Any:
    """The blocks that were written as JSON into a field for text, or else the field as it is."""
    if not isinstance(content, str) or not content.startswith("[{"):
        return content
    blocks = objects(decoded(content)[0])
    typed = any(block.get("type") in _BLOCK_TYPES for block in blocks)
    return blocks if typed or (blocks and blocks[0].keys() <= _BLOCK_KEYS) else content


def _messages_in(value: Any) -> list[Object]:
    """A list of messages, or those of a request or a response."""
    if isinstance(value, dict) and "role" not in value:
        choices = [choice.get("message") for choice in objects(value.get("choices"))]
        value = choices or first(value, "messages", "contents", "input", "output", "content")
    messages = objects([embedded(message) for message in as_list(value)])
    items = ("_call", "_output", "reasoning")
    known = (m.keys() & {"role", "parts"} or word(m.get("type")).endswith(items) for m in messages)
    return messages if any(known) else []


def _block(part: Any) -> Any:
    """A part of the GenAI conventions, Bedrock or Gemini, as a block that `add_content` knows."""
    if not isinstance(part, dict):
        return part
    kind = word(part.get("type"))
    if kind.endswith("tool_call_response"):
        return _result(part)
    if kind == "server_tool_call":
        return {"arguments": part.get(kind)} | part
    if kind in _MEDIA or (not kind and first(part, *_UNTYPED_MEDIA)):
        return ""
    if kind:
        return part
    if call := as_object(first(part, *_CALLS)):
        return {"id": call.get("toolUseId")} | call | {"type": "tool_call"}
    if result := as_object(first(part, *_RESULTS)):
        return _result(result)
    if reasoning := as_object(part.get("reasoningContent")):
        return {"type": "reasoning", "text": as_object(reasoning.get("reasoningText")).get("text")}
    return {"type": "reasoning" if part.get("thought") else "text", "text": part.get("text", part)}


def _result(part: Object) -> Object:
    content = first(part, "response", "result", "content", "server_tool_call_response")
    return {
        "type": "tool_result",
        "tool_use_id": first(part, "id", "toolUseId"),
        "content": output_text(content),
        "is_error": part.get("status") == "error",
    }


def output_text(output: Any) -> str:
    """A tool's output, without the blocks or the LangChain message that hosts wrap it in."""
    if isinstance(output, str) and output.startswith("{") and '"tool_call_id"' in output:
        message = as_object(embedded(output))
        message = as_object(first(message, "data", "kwargs")) or message
        if message.get("type") == "tool" and "content" in message:
            output = message["content"]
    if isinstance(output, list):
        output = [b["text"] if as_object(b).keys() == {"text"} else b for b in output]
    return text_of(output)
