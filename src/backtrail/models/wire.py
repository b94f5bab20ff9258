"""Reading a Chat Completions response, in the dialects that servers speak."""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from backtrail.errors import ModelError
from backtrail.models.completion import CUT_OFF, Completion, split_thought, tool_call
from backtrail.text.surrogates import mended

_MALFORMED = "the server's answer is not a chat completion"
_GAVE_UP = "the server gave up in the middle of the reply"
_FAILURES = {
    "length": CUT_OFF,
    "max_tokens": CUT_OFF,
    "model_length": CUT_OFF,
    "content_filter": "the server's content filter withheld the reply",
    "error": _GAVE_UP,
    "abort": _GAVE_UP,
}

_Count = Annotated[int, Meta(le=2**53)]  # A larger one could not be priced, or stored.


class _Function(Struct):
    name: str
    arguments: Any = None


class _Call(Struct):
    function: _Function


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    total_tokens: _Count | None = None


class Response(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None

    @property
    def tokens(self) -> int:
        """Zero, if the server does not count them."""
        usage = self.usage or _Usage()
        parts = (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
        return max(usage.total_tokens or 0, parts, 0)

    @property
    def written(self) -> int:
        return min(max((self.usage or _Usage()).completion_tokens or 0, 0), self.tokens)

    def completion(self, limit: int) -> Completion:
        """`limit` is the most tokens that the reply was allowed."""
        if not self.choices:
            raise ModelError("the server's answer has no choices")
        message, reason = self.choices[0].message, self.choices[0].finish_reason
        if reason in _FAILURES:
            raise ModelError(_FAILURES[reason])
        if not message or (reason == "tool_calls" and not message.tool_calls):
            raise ModelError(_MALFORMED)
        functions = [call.function for call in message.tool_calls or ()]
        # Some servers say "stop" whatever stopped them.
        if not functions and self.usage and self.usage.completion_tokens == limit:
            raise ModelError(CUT_OFF)
        content = message.content or message.refusal or ""
        if not isinstance(content, str):
            content = "".join(part.text for part in content)
        thought, text = split_thought(content)
        if isinstance(reasoning := message.reasoning_content or message.reasoning, str):
            thought = reasoning or thought
        calls = tuple(tool_call(function.name, function.arguments) for function in functions)
        return Completion(text, calls, mended(thought))


def read_response(body: bytes) -> Response:
    try:
        # msgspec refuses the half of a surrogate pair that a model may write.
        value = json.loads(body.decode(errors="replace"), strict=False)
        return msgspec.convert(json.loads(mended(json.dumps(value, ensure_ascii=False))), Response)
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise ModelError(_MALFORMED) from None
