"""Inspect AI's logs."""

from formats.logs import ANSWER, ASK, OUTPUT, THINK, says


def calls(id, command, content="", function="bash"):
    call = {"id": id, "function": function, "arguments": {"command": command}}
    return says("assistant", content, tool_calls=[call], source="generate")


def answers(id, content, **fields):
    return says("tool", content, tool_call_id=id, function="bash", **fields)


def model(given, output, **fields):
    return {"event": "model", "input": given, "output": {"choices": [{"message": output}]}} | fields


def tool(message, result, **fields):
    return {"event": "tool", **message["tool_calls"][0], "result": result, **fields}


def span(kind, name, *events):
    """The events, inside a span that is named by its kind and name."""
    id = f"{kind} {name}"
    inside = [{"span_id": id, "parent_id": id} | event for event in events]
    return [
        {"event": "span_begin", "id": id, "type": kind, "name": name},
        *inside,
        {"event": "span_end", "id": id},
    ]


def sample(messages, events=(), id=1, epoch=1, **fields):
    return {
        "id": id,
        "epoch": epoch,
        "target": "",
        "messages": messages,
        "events": list(events),
    } | fields


def log(*samples, **fields):
    spec = {"task": "files", "model": "m"}
    return {"version": 2, "status": "success", "eval": spec, "samples": list(samples)} | fields


MESSAGES = [
    says("user", ASK, source="input"),
    calls("1", "ls", [{"type": "reasoning", "reasoning": THINK}]),
    answers("1", OUTPUT),
    says("assistant", ANSWER, source="generate"),
]
EVENTS = [
    model([], MESSAGES[1], input_refs=[[0, 1]]),
    *span("tool", "bash", tool(MESSAGES[1], "attachment://a1")),
    model([], MESSAGES[3], input_refs=[[0, 3]]),
]
POOL = {
    "events_data": {"messages": [*MESSAGES[:2], answers("1", "attachment://a1")]},
    "attachments": {"a1": OUTPUT},
}
LOGS = {"inspect": log(sample(MESSAGES, EVENTS, **POOL))}
