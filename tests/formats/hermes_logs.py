"""Hermes's rows and tags, and the small run written in them."""

import json

from formats.logs import ANSWER, ASK, OUTPUT, THINK, function, says


def calls(id, command, tool="bash", **fields):
    return says(
        "assistant", tool_calls=[function(tool, json.dumps({"command": command}), id)], **fields
    )


def answers(id, output, tool="bash", **fields):
    return says("tool", output, tool_call_id=id, tool_name=tool, **fields)


def export(*messages, **fields):
    return {"id": "s1", "source": "cli", "started_at": 1.0, "messages": list(messages)} | fields


def tag(kind, **body):
    return f"<{kind}>\n{json.dumps(body)}\n</{kind}>"


def tagged_call(command):
    return tag("tool_call", name="bash", arguments={"command": command})


def tagged_result(content):
    return tag("tool_response", tool_call_id="1", name="bash", content=content)


def trajectory(*turns):
    return {"conversations": [{"from": who, "value": value} for who, value in turns]}


ROWS = [
    says("user", ASK),
    calls("1", "ls", reasoning=THINK, reasoning_content=THINK),
    answers("1", OUTPUT),
    says("assistant", ANSWER),
]
TRAJECTORY = trajectory(
    ("human", ASK),
    ("gpt", f"<think>\n{THINK}\n</think>\n{tagged_call('ls')}"),
    ("tool", tagged_result(OUTPUT)),
    ("gpt", f"<think>\n</think>\n{ANSWER}"),
)
LOGS = {"hermes": export(*ROWS, cwd="/repo")}
