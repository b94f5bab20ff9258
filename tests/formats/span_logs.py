"""Spans in both conventions, and the small run of `logs.py` as a trace."""

import json

from formats.logs import ANSWER, ASK, OUTPUT, THINK


def span(id, start, attributes, parent=None, end=None, trace="t1", **fields):
    return {
        "trace_id": trace,
        "span_id": id,
        "parent_span_id": parent,
        "name": id,
        "start_time": start,
        "end_time": start + 1 if end is None else end,
        "attributes": attributes,
    } | fields


def message(role, *parts):
    parts = [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]
    return {"role": role, "parts": parts}


def user(*parts):
    return message("user", *parts)


def assistant(*parts):
    return message("assistant", *parts)


def call(id, command="ls", name="bash"):
    return {"type": "tool_call", "id": id, "name": name, "arguments": {"command": command}}


def response(id, output):
    return message("tool", {"type": "tool_call_response", "id": id, "response": output})


def chat(start, inputs, *said, extra=(), id=None, **fields):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": json.dumps([assistant(*said)]) if said else None,
    }
    return span(id or f"chat{start}", start, attributes | dict(extra), **fields)


def tool(start, command="ls", output=OUTPUT, call_id=None, name="bash", id=None, **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": json.dumps({"command": command}),
        "gen_ai.tool.call.result": output,
    }
    return span(id or f"tool{start}", start, attributes, **fields)


def agent(name, start, end, **fields):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(name, start, attributes, end=end, **fields)


def flattened(value, name=""):
    if not isinstance(value, dict | list):
        return {name[1:]: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in pairs for k, v in flattened(item, f"{name}.{key}").items()}


def said(role, content=None, **fields):
    """An OpenInference message."""
    return {"message": {"role": role, "content": content, **fields}}


def llm(start, inputs, *outputs, **fields):
    messages = {"llm": {"input_messages": inputs, "output_messages": list(outputs)}}
    attributes = {"openinference.span.kind": "LLM"} | flattened(messages)
    return span(f"llm{start}", start, attributes, **fields)


def wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [wrapped(item) for item in value]}}
    return {"stringValue": value}


def pairs(attributes):
    return [{"key": k, "value": wrapped(v)} for k, v in attributes.items() if v is not None]


def otlp(*spans):
    converted = [
        {
            "traceId": s["trace_id"],
            "spanId": s["span_id"],
            "parentSpanId": s["parent_span_id"] or "",
            "name": s["name"],
            "startTimeUnixNano": str(s["start_time"]),
            "endTimeUnixNano": str(s["end_time"]),
            "attributes": pairs(s["attributes"]),
        }
        for s in spans
    ]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": converted}]}]}


_THINKING = {"type": "reasoning", "content": THINK}
GENAI = [
    chat(8, [user(ASK)], _THINKING, call("1")),
    tool(10),
    chat(12, [user(ASK), assistant(_THINKING, call("1")), response("1", OUTPUT)], ANSWER),
]
_CALLING = said(
    "assistant",
    contents=[{"message_content": {"type": "reasoning", "text": THINK}}],
    tool_calls=[
        {"tool_call": {"id": "1", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}}
    ],
)
_RAN = {"tool.name": "bash", "input.value": "{'command': 'ls'}", "output.value": OUTPUT}
OPENINFERENCE = [
    llm(8, [said("user", ASK)], _CALLING),
    span("tool", 10, {"openinference.span.kind": "TOOL"} | _RAN),
    llm(
        12,
        [said("user", ASK), _CALLING, said("tool", OUTPUT, tool_call_id="1")],
        said("assistant", ANSWER),
    ),
]
LOGS = {"otel-genai": [otlp(*GENAI)], "openinference": OPENINFERENCE}
