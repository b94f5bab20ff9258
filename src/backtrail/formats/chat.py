"""Messages with roles, which several formats share.

One routine reads every dialect. Proxies and converters mix them within a log, and a call must
not be lost because the log was taken for its neighbour.
"""

import re
from itertools import pairwise
from typing import Any

from backtrail.formats.actions import add_commands
from backtrail.formats.blocks import Speaker, add_call, add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.items import add_item
from backtrail.formats.speakers import is_tool_output, user_speaker
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind

ROLES: dict[str, StepKind] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "agent", "ai", "model"), "reply"),
    **dict.fromkeys(("tool", "function", "environment", "observation", "ipython"), "result"),
}
_BODY = {"content", "tool_calls", "function_call"}
_REASONING = ("reasoning_content", "reasoning", "thinking", "thinking_blocks", "reasoning_details")
_CALLS = ("tool_calls", "toolCalls", "function_call", "functionCall")
_CALL_TAG = compiled(r"^<(?:tool_call>|function=)", re.MULTILINE)
_OBSERVATION = "Observation:"


def role_of(message: Object, key: str = "role") -> StepKind | None:
    return ROLES.get(word(message.get(key)).strip().lower())


def request_of(log: Any) -> Object:
    """The object that holds `messages`, whether bare or half of a request and response pair."""
    if not isinstance(log, dict):
        return {"messages": log}
    return log if "messages" in log else _body(first(log, "request", "body"))


def response_of(log: Any) -> Object:
    return _body(as_object(log).get("response")) or as_object(log)


def messages_of(log: Any) -> list[Object]:
    return objects(request_of(log).get("messages"))


def is_chat(log: Any) -> bool:
    messages = request_of(log).get("messages")
    if not isinstance(messages, list):
        return False
    if not messages:
        return isinstance(log, dict)
    return any(isinstance(m, dict) and role_of(m) and not _BODY.isdisjoint(m) for m in messages)


def read(log: Any, run: RunBuilder) -> None:
    """Add a request's tools, system prompt and messages, and then the response, if any."""
    request, response = request_of(log), response_of(log)
    run.id = word(as_object(log).get("session_id"))
    run.offer(first(request, "tools", "functions"))
    run.say("system", text_of(request.get("system")))
    acted = False
    for message, following in pairwise([*as_list(request.get("messages")), None]):
        if acted and word(as_object(message).get("content")).startswith(_OBSERVATION):
            add_message(run, message, lambda _: "result")
            acted = False
        elif not (acted := _add_written_calls(run, as_object(message), as_object(following))):
            add_message(run, message)
    if "role" in response or "choices" in response:
        add_message(run, response)


def add_message(run: RunBuilder, message: Any, user: Speaker = user_speaker) -> None:
    if not isinstance(message, dict):
        run.unknown("record type", type(message).__name__)
        return
    run.at(message)
    role, content = role_of(message), message.get("content")
    if role == "result":
        _add_result(run, message)
    elif role == "reply":
        _add_reply(run, message)
    elif role:
        add_content(run, content, user if role == "user" else lambda _: "system")
    elif "choices" in message:
        for choice in objects(message["choices"]):
            add_message(run, choice.get("message"))
    elif "role" not in message and "type" in message:
        add_item(run, message)
    else:
        run.unknown("role", message.get("role"))
        add_content(run, content, lambda _: "result")  # An unknown speaker is not trusted.
    add_calls(run, message)


def add_calls(run: RunBuilder, message: Object) -> None:
    for call in as_list(embedded(next(filter(None, map(message.get, _CALLS)), None))):
        add_call(run, call)


def _add_written_calls(run: RunBuilder, message: Object, following: Object) -> bool:
    """A model without native calls writes them in its reply. Gives whether this is one."""
    text = message.get("content")
    if not isinstance(text, str) or role_of(message) != "reply" or any(map(message.get, _CALLS)):
        return False
    role, heard = role_of(following), word(following.get("content"))
    observed = heard.startswith(_OBSERVATION) and "Action" in text
    answered = role == "result" or (role == "user" and (observed or is_tool_output(heard)))
    if not (answered or (role != "user" and _CALL_TAG.search(text))):
        return False
    run.at(message)
    add_commands(run, _after_reasoning(run, message), answered)
    return True


def _add_reply(run: RunBuilder, message: Object) -> None:
    if content := _after_reasoning(run, message):
        add_content(run, content, lambda _: "reply")


def _after_reasoning(run: RunBuilder, message: Object) -> Any:
    """Add what the model thought, and give what it said."""
    for key in _REASONING:
        if reasoning := message.get(key):
            run.say("thought", text_of([_reasoning(part) for part in as_list(reasoning)]))
            break  # Gateways repeat the same reasoning under several names.
    content = message.get("content") or message.get("refusal")
    if isinstance(content, str) and content.lstrip().startswith("<think>"):
        thought, _, content = content.lstrip().removeprefix("<think>").partition("</think>")
        run.say("thought", thought)
    return content or ""


def _reasoning(part: Any) -> Any:
    return first(part, "thinking", "text", "summary", "content") if isinstance(part, dict) else part


def _add_result(run: RunBuilder, message: Object) -> None:
    content, error = message.get("content"), message.get("error")
    text = text_of(content)
    if error and error is not True and (cause := text_of(error)) not in text:
        text = f"{text}\n{cause}" if text else cause
    tool = message.get("name") or as_object(message.get("tool_call")).get("function")
    failed = error or message.get("is_error") or message.get("status") == "error"
    run.result(text, message.get("tool_call_id"), tool, bool(failed))


def _body(exchange: Any) -> Object:
    """Batch files and HTTP captures wrap each half in `body`."""
    exchange = as_object(embedded(exchange))
    return as_object(embedded(exchange.get("body"))) or exchange
