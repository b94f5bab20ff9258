"""LangChain's messages, in their three encodings."""

from formats.logs import ANSWER, ASK, OUTPUT, THINK, function

CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}


def flat(kind, content="", **fields):
    return {"type": kind, "content": content, "additional_kwargs": {}, **fields}


def wrapped(message):
    return {"type": message["type"], "data": message}


def constructed(message):
    path = ["langchain_core", "messages", CLASSES.get(message["type"], message["type"])]
    fields = {key: value for key, value in message.items() if key != "type"}
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": fields}


def bash(command, id):
    return {"name": "bash", "args": {"command": command}, "id": id}


MESSAGES = [
    flat("human", ASK, id="m1"),
    flat(
        "ai",
        [{"type": "reasoning", "reasoning": THINK}],
        id="m2",
        tool_calls=[bash("ls", "1")],
        additional_kwargs={"tool_calls": [function("bash", '{"command": "ls"}', "1")]},
    ),
    flat("tool", OUTPUT, id="m3", tool_call_id="1", artifact={"inode": 7}),
    flat("ai", ANSWER, id="m4"),
]
LOGS = {"langchain": {"messages": [wrapped(MESSAGES[0]), constructed(MESSAGES[1]), *MESSAGES[2:]]}}
