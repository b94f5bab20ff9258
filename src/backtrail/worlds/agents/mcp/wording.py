"""What an MCP client is told."""

import json

from backtrail.models.completion import definition
from backtrail.worlds.agents.protocol import Message
from backtrail.worlds.simulator.tools import Json

NEXT_GOAL, FINISH = "next_goal", "finish"

INSTRUCTIONS = (
    "Call next_goal, work on that goal with the other tools, then call finish. "
    "Repeat until you are told that the world is over."
)
NOT_YET = "Not yet. Call next_goal again."
FINISHED = "The turn is finished. Call next_goal."
TURN_OVER = "The turn is over, and this call was not made. Call next_goal."
NO_RESULT = "The turn is over. This call was made, but it has no result. Call next_goal."
WORLD_OVER = "The world is over. There are no more goals."

CONTROLS = {
    NEXT_GOAL: definition(
        NEXT_GOAL,
        f"Wait for your next goal, or see the present one again. {INSTRUCTIONS}",
        {"type": "object", "properties": {}},
    ),
    FINISH: definition(
        FINISH,
        "End your work on the present goal, with your reply to whoever set it.",
        {"type": "object", "properties": {"reply": {"type": "string"}}, "required": ["reply"]},
    ),
}

_HEADINGS = {"system": "System prompt", "user": "Goal", "assistant": "You said"}


def turn_text(messages: list[Message]) -> str:
    """The turn so far. Results are labelled as results, so that none passes for the goal."""
    calls = {call["id"]: call["function"] for it in messages for call in it.get("tool_calls") or ()}
    sections = []
    for message in messages:
        if message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            sections.append(
                f"# Result of {call['name']}({call['arguments']})\n{message['content']}"
            )
        elif message.get("content"):
            sections.append(f"# {_HEADINGS[message['role']]}\n{message['content']}")
    return "\n\n".join(sections)


def changes_text(before: dict[str, Json], now: dict[str, Json]) -> str:
    """For the many clients that list tools only once. Empty if nothing changed."""
    changed = [
        json.dumps(tool["function"], ensure_ascii=False)
        for name, tool in now.items()
        if before.get(name) != tool
    ]
    sections = {
        "New or changed tools": changed,
        "Withdrawn tools": [name for name in before if name not in now],
    }
    return "\n\n".join("\n".join([f"# {title}", *it]) for title, it in sections.items() if it)
