"""Where the OpenInference conventions keep messages."""

from typing import Any

from backtrail.formats.spans.attributes import decoded, lookup, numbered
from backtrail.formats.spans.messages import Items
from backtrail.formats.spans.span import Span
from backtrail.formats.values import Object, as_object, embedded, first, objects


def add_inputs(items: Items, span: Span) -> None:
    messages = numbered(span.attributes, "llm.input_messages")
    request = span.get("input.value")
    if span.lost_attributes():  # The SDK drops the oldest, so the first message may be a stump.
        messages = [message for message in messages if lookup(message, "message.role")]
    if (response := _response(span)) and request and not decoded(request)[1]:
        items.add(response.get("instructions"), "system")
        prompt = as_object(embedded(request)).get("input")
        items.add(prompt or request, "user")
    elif messages:
        for message in messages:
            items.add_message(_message(message), "unnamed")
    else:
        fields = as_object(embedded(request))
        items.add(span.get("llm.prompts") or first(fields, "task", "prompt") or request, "user")


def add_outputs(items: Items, span: Span) -> None:
    if response := _response(span):
        items.add(response["output"], "assistant")
    elif messages := numbered(span.attributes, "llm.output_messages"):
        for message in messages:
            items.add_message(_message(message), "assistant")
    else:
        items.add(span.get("output.value"), "assistant")


def definitions(span: Span) -> list[Object]:
    tools = numbered(span.attributes, "llm.tools")
    return objects([embedded(lookup(tool, "tool.json_schema")) for tool in tools])


def documents(span: Span) -> list[Any]:
    found = numbered(span.attributes, "retrieval.documents")
    return [lookup(document, "document.content") for document in found]


def _response(span: Span) -> Object:
    """A whole response of OpenAI's Responses API. The flattened copy omits some kinds of call."""
    text = span.get("output.value")
    response = as_object(embedded(text)) if isinstance(text, str) and '"response"' in text else {}
    return response if response.get("object") == "response" and response.get("output") else {}


def _message(flat: Object) -> Object:
    blocks = [_block(content) for content in numbered(flat, "message.contents")]
    listed = [*filter(None, map(_call, numbered(flat, "message.tool_calls")))]
    if name := lookup(flat, "message.function_call_name"):
        arguments = lookup(flat, "message.function_call_arguments_json")
        listed.append({"type": "tool_call", "name": name, "arguments": arguments})
    if listed:  # Calls may be written both among the contents and after them.
        blocks = [block for block in blocks if block.get("type") != "tool_call"]
    content = lookup(flat, "message.content")
    if content and all(block.get("text") != content for block in blocks):
        blocks.insert(0, {"type": "text", "text": content})
    return {
        "role": lookup(flat, "message.role"),
        "name": lookup(flat, "message.name"),
        "tool_call_id": lookup(flat, "message.tool_call_id"),
        "content": blocks,
        "tool_calls": listed,
    }


def _block(content: Object) -> Object:
    kind = "reasoning" if lookup(content, "message_content.type") == "reasoning" else "text"
    return _call(content) or {"type": kind, "text": lookup(content, "message_content.text")}


def _call(flat: Object) -> Object:
    call = {
        "id": lookup(flat, "tool_call.id"),
        "name": lookup(flat, "tool_call.function.name"),
        "arguments": lookup(flat, "tool_call.function.arguments"),
    }
    return call | {"type": "tool_call"} if any(call.values()) else {}
