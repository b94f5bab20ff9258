"""Observations and actions, which are both text."""

import json
import string
from collections.abc import Mapping
from typing import Any

import msgspec

import backtrail.training.rl.extra  # noqa: F401
from backtrail.errors import ModelError, UsageError
from backtrail.text.showing import printable
from backtrail.training.rl.rewards import Score, log_of
from backtrail.training.rl.stepping import SteppedTurn
from backtrail.worlds.agents.protocol import Prompt, Reply
from backtrail.worlds.agents.python import PythonAgent

from gymnasium.spaces import Text  # isort: skip

Action = str | Mapping[str, Any]

NOTHING = '{"messages": [], "tools": []}'


def observation_space() -> Text:
    return Text(1 << 20, charset=string.printable)


def action_space() -> Text:
    """What is sampled from. An action may be longer, and hold any character."""
    return Text(1 << 12, charset=string.printable)


def observation_of(turn: SteppedTurn) -> str:
    return json.dumps(log_of(turn))  # ASCII, whatever the text.


def info_of(score: Score) -> dict[str, Any]:
    return msgspec.structs.asdict(score)


def reply_in(action: Action, turn: SteppedTurn) -> Reply:
    if isinstance(action, str):
        return turn.read(action)
    try:
        return PythonAgent(lambda *_: action).reply(Prompt("", [], []))
    except ModelError:
        raise UsageError("an action is text, or an assistant's message") from None


def transcript_of(turn: SteppedTurn) -> str:
    lines = []
    for message in turn.prompt.messages:
        called = (it["function"] for it in message.get("tool_calls", ()))
        said = [message["content"], *(f"{it['name']} {it['arguments']}" for it in called)]
        lines += [f"{message['role']}: {text}" for text in said if text]
    return "\n".join(map(printable, lines))
