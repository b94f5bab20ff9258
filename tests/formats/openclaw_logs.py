"""OpenClaw's entries, and the small run written in them."""

from formats.logs import ANSWER, ASK, OUTPUT, THINK, says, text


def header(id="s1", **fields):
    return {"type": "session", "version": 3, "id": id, "cwd": "/repo", **fields}


def message(role, content=None, **fields):
    return {"type": "message", "message": says(role, content, **fields)}


def tool_call(id, command):
    return {"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": command}}


def tool_result(id, output, **fields):
    return message("toolResult", [text(output)], toolCallId=id, toolName="bash", **fields)


def linked(*entries, prefix="e", parent=None):
    """The entries as one branch, with ids and times."""
    ids = [parent, *(f"{prefix}{n}" for n in range(len(entries)))]
    return [
        entry | {"id": ids[n + 1], "parentId": ids[n], "timestamp": f"2026-01-01T00:00:{n:02}Z"}
        for n, entry in enumerate(entries)
    ]


ENTRIES = linked(
    {"type": "model_change", "modelId": "m"},
    message("user", [text(ASK)], timestamp=1),
    message(
        "assistant", [{"type": "thinking", "thinking": THINK}, tool_call("1", "ls")], timestamp=2
    ),
    tool_result("1", OUTPUT, timestamp=3),
    message("assistant", [text(ANSWER)], timestamp=4),
)
LOGS = {"openclaw": [header(), *ENTRIES]}
