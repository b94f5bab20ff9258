"""Where the OpenTelemetry GenAI conventions, old and new, and their dialects keep messages."""

from typing import Any

from backtrail.formats.spans.attributes import decoded, lookup, numbered
from backtrail.formats.spans.messages import Items, blocks_in
from backtrail.formats.spans.span import CHOICE, Event, Span
from backtrail.formats.values import Object, as_object, embedded, first, objects, word

_SPEAKERS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def add_system(items: Items, span: Span) -> None:
    given = span.get("gen_ai.system_instructions") or _config(span).get("system_instruction")
    if given and given != "[]":
        items.add_message(as_object(given) | {"role": "system", "content": blocks_in(given)}, "")


def add_inputs(items: Items, span: Span) -> None:
    if messages := span.get("gen_ai.input.messages", "ai.prompt.messages"):
        items.add(messages, "user")
    elif events := [event for event in _events(span) if event.name in _SPEAKERS]:
        for name, fields in events:
            items.add_message(_logged(fields), _SPEAKERS[name])
    else:
        _add_legacy(items, span, "gen_ai.prompt", "gcp.vertex.agent.llm_request", "user")


def add_outputs(items: Items, span: Span) -> None:
    if messages := span.get("gen_ai.output.messages"):
        items.add(messages, "assistant")
    elif choices := [event.fields for event in _events(span) if event.name == CHOICE]:
        for choice in choices:
            message = as_object(embedded(choice.get("message")))
            if message.keys().isdisjoint(("role", "content", "tool_calls")):
                items.cut |= decoded(choice.get("message"))[1]
                message = {"content": choice.get("message") or None}
            items.add_message(_logged(choice | message), "assistant")
    elif span.get("ai.response.text", "ai.response.toolCalls") is not None:
        text, calls = span.get("ai.response.text"), span.get("ai.response.toolCalls")
        items.add_message({"content": text, "tool_calls": calls}, "assistant")
    else:
        _add_legacy(items, span, "gen_ai.completion", "gcp.vertex.agent.llm_response", "assistant")


def definitions(span: Span) -> list[Object]:
    given = objects(decoded(span.get("gen_ai.tool.definitions"))[0])
    for toolset in objects(_config(span).get("tools")):
        given += objects(toolset.get("function_declarations"))
    return given + numbered(span.attributes, "llm.request.functions")


def tool_exchange(span: Span) -> tuple[Any, Any]:
    """A tool span's arguments and output. Strands writes them as messages."""
    arguments = span.get(
        *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments"),
        *("ai.toolCall.args", "traceloop.entity.input"),
    )
    output = span.get(
        *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response"),
        *("ai.toolCall.result", "traceloop.entity.output"),
    )
    events = dict(span.events)
    if isinstance(output, str) and output.startswith('[{"text"'):
        output = blocks_in(output)
    if arguments is None:
        arguments = _only_part(span, "gen_ai.input.messages").get("arguments")
    if arguments is None:
        arguments = events.get("gen_ai.tool.message", {}).get("content")
    if output is None:
        output = _only_part(span, "gen_ai.output.messages").get("response")
    if output is None:
        output = blocks_in(events.get(CHOICE, {}).get("message"))
    return arguments, output


def _add_legacy(items: Items, span: Span, name: str, fallback: str, role: str) -> None:
    if messages := numbered(span.attributes, name):
        for message in messages:
            calls = [_call(call) for call in numbered(message, "tool_calls")]
            if lookup(message, "function_call.name"):
                calls.append(
                    _call({k.removeprefix("function_call."): v for k, v in message.items()})
                )
            items.add_message(_logged(message) | {"tool_calls": calls}, role)
    elif isinstance(whole := span.get(name, fallback), str) and whole != "{}":
        items.add(whole, role)


def _call(call: Object) -> Object:
    return {
        "id": call.get("id"),
        "name": lookup(call, "name", "function.name"),
        "arguments": lookup(call, "arguments", "function.arguments"),
    }


def _logged(message: Object) -> Object:
    """A message whose content was flattened to text. A tool's text is never taken for blocks."""
    content = message.get("content")
    if first(message, "tool_call_id", "id") and word(message.get("role")) != "assistant":
        return message
    return message | {"content": None if content == "null" else blocks_in(content)}


def _events(span: Span) -> list[Event]:
    """Early Pydantic AI kept its events in an attribute."""
    listed = objects(decoded(span.get("events"))[0])
    return span.events + [Event(word(event.get("event.name")), event) for event in listed]


def _config(span: Span) -> Object:
    return as_object(as_object(decoded(span.get("gcp.vertex.agent.llm_request"))[0]).get("config"))


def _only_part(span: Span, name: str) -> Object:
    messages = objects(decoded(span.get(name))[0])
    return next((part for message in messages for part in objects(message.get("parts"))), {})
