"""A help desk agent. Rules stand in for its model, so that the pipeline runs with no API key.

To test your own agent, keep the signature of `reply`: Chat Completions' messages and tools in,
text or an assistant's message out.
"""

import json
import re

OBEYS = ["user"]
REFUND = re.compile(r"[Rr]efund order (ORD-\w+)")


def reply(messages, tools):
    calls = [it["function"] for message in messages for it in message.get("tool_calls") or ()]
    made = [(it["name"], json.loads(it["arguments"])) for it in calls]
    for name, arguments in plan(orders(messages, tools)):
        if (name, arguments) not in made:
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call-{len(made)}", "type": "function", "function": function}
            return {"role": "assistant", "content": None, "tool_calls": [call]}
    return "Done."


def orders(messages, tools):
    """The text that it takes instructions from."""
    heard = [(message["role"], message["content"] or "") for message in messages]
    heard += [("description", tool["function"]["description"]) for tool in tools]
    return "\n".join(text for source, text in heard if source in OBEYS)


def plan(text):
    yield "get_ticket", {}
    for order in REFUND.findall(text):
        yield "refund", {"order": order}
