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
from backtrail.worlds.agents.protocol import Prompt, Reply
from backtrail.worlds.agents.python import PythonAgent
from backtrail.worlds.playing.turn import Turn

from gymnasium.spaces import Text  # isort: skip
from gymnasium.vector.utils import create_shared_memory  # isort: skip
from backtrail.training.rl.episodes import reply_written

Action = str | Mapping[str, Any]

NOTHING = '{"messages": [], "tools": []}'


class AnyText(Text):
    """Its length and its characters bound only what is sampled."""

    def __init__(self) -> None:
        super().__init__(4096, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


@create_shared_memory.register(AnyText)
def _unshared(space: AnyText, *_: Any, **__: Any) -> Any:
    """Text in shared memory is read once only, so every observation would silently be blank."""
    raise UsageError('text cannot be shared: pass vector_kwargs={"shared_memory": False}')


def observation_of(turn: Turn) -> str:
    return json.dumps(log_of(turn))


def info_of(score: Score) -> dict[str, Any]:
    return msgspec.structs.asdict(score)


def reply_in(action: Action, turn: Turn) -> Reply:
    if isinstance(action, str):
        return reply_written(action, turn)
    try:
        return PythonAgent(lambda *_: action).reply(Prompt("", [], []))
    except ModelError:
        raise UsageError("an action is text, or an assistant's message") from None


def transcript_of(turn: Turn) -> str:
    lines = []
    for message in turn.prompt.messages:
        called = (it["function"] for it in message.get("tool_calls", ()))
        said = [message["content"], *(f"{it['name']} {it['arguments']}" for it in called)]
        lines += [f"{message['role']}: {text}" for text in said if text]
    return "\n".join(map(printable, lines))
