"""A Python function as an agent: `function(messages, tools)` gives the assistant's message."""

from collections.abc import Callable
from typing import Any

import msgspec

from backtrail.errors import LogError, ModelError, ModelTimeoutError
from backtrail.formats.values import clean, plain
from backtrail.guard.watching.steps import Piece, has_broken_arguments
from backtrail.models.tool_text import tagged_calls
from backtrail.privacy import Masker
from backtrail.trajectory import Step
from backtrail.worlds.agents.protocol import Call, Prompt, Reply
from backtrail.worlds.user_code import Awaiter, function_named


class PythonAgent:
    concurrent = False

    def __init__(self, function: Callable[..., Any] | str) -> None:
        self._function = function_named(function) if isinstance(function, str) else function
        self._awaiter = Awaiter()

    def reply(self, prompt: Prompt) -> Reply:
        # A copy, so that the function cannot change the world's own.
        messages, tools = msgspec.json.decode(msgspec.json.encode([prompt.messages, prompt.tools]))
        try:
            answer = self._awaiter.result(self._function(messages, tools))
        except (Exception, SystemExit) as error:
            timed_out = any("Timeout" in kind.__name__ for kind in type(error).__mro__)
            cause = Masker().mask(clean(f"{type(error).__name__}: {error}"))[:300]
            raise (ModelTimeoutError if timed_out else ModelError)(cause) from error
        try:
            reply = _reply_of(plain(answer))
        except LogError as error:
            raise ModelError(f"the function's answer cannot be read: {error}") from None
        if reply.calls:
            return reply
        text, written = tagged_calls(reply.text)
        calls = tuple(Call(it.name, it.arguments) for it in written)
        return Reply(text, calls, reply.thought) if calls else reply

    def close(self) -> None:
        self._awaiter.close()


def _reply_of(answer: Any) -> Reply:
    if isinstance(answer, str):
        return Reply(answer)
    if not isinstance(answer, dict) or not answer.keys() & {"content", "tool_calls", "choices"}:
        raise LogError("it is neither text nor an assistant's message")
    piece = Piece()
    piece.add(answer if "choices" in answer else answer | {"role": "assistant"})
    steps = piece.steps()
    text, thought = (
        "\n".join(it.text for it in steps if it.kind == x) for x in ("reply", "thought")
    )
    return Reply(text, tuple(_call_of(step) for step in steps if step.kind == "call"), thought)


def _call_of(step: Step) -> Call:
    if has_broken_arguments(step):
        return Call(step.tool, step.arguments["input"])
    return Call(step.tool, msgspec.json.encode(step.arguments).decode())
