"""Where the world's prompts meet one client's calls. It all happens on one event loop."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from backtrail.errors import ModelError, ModelTimeoutError
from backtrail.worlds.agents.mcp import wording
from backtrail.worlds.agents.protocol import Call, Message, Prompt, Reply
from backtrail.worlds.simulator.tools import ERROR, Json

PATIENCE: float = 20
"""The seconds for which a request may be held. Clients commonly give up at 30 or 60."""
_GLANCE = 0.5

CLOSED = "the run ended while it waited for the MCP client"


class Answer(NamedTuple):
    text: str
    failed: bool = False
    tool_changes: str = ""


@dataclass
class _Move:
    reply: Reply
    answer: Answer | None = None


class Seat:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._changed = asyncio.Event()
        self._messages: list[Message] = []
        self._tools: dict[str, Json] = {}
        # Only the client's next call shows that it got the definitions that it was sent.
        self._sent: dict[str, Json] = {}
        self._known: dict[str, Json] = {}
        self._queue: deque[_Move] = deque()
        self._made: _Move | None = None
        self._asking = self._in_turn = self._arrived = self._closed = False
        self._told = asyncio.Event()

    async def ask(self, prompt: Prompt) -> Reply:
        self._messages = prompt.messages
        tools = {tool["function"]["name"]: tool for tool in prompt.tools}
        self._tools = {name: tool for name, tool in tools.items() if name not in wording.CONTROLS}
        if self._made and not prompt.opens_turn:
            result = prompt.messages[-1]["content"]
            self._made.answer = Answer(result, result.startswith(ERROR), self._tool_changes())
            self._made = None
        else:
            self._end_turn()
        self._asking = True
        self._wake()
        await self._until(lambda: self._arrived)  # A person may still be setting the client up.
        await self._until(lambda: self._queue, self._timeout)
        self._asking = False
        return self._next_move()

    async def close(self, seconds: float) -> None:
        """Wait a little for a client that is between two requests, so that it too is told."""
        self._closed = True
        self._wake()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._told.wait(), seconds if self._arrived else 0)

    async def tools(self) -> list[Json]:
        await self._until(lambda: self._messages, PATIENCE)
        if not self._sent:  # A later listing may never reach the model.
            self._sent = self._known = self._tools
        return [*wording.CONTROLS.values(), *self._tools.values()]

    async def call(self, tool: str, arguments: Json) -> Answer:
        if tool == wording.NEXT_GOAL:
            answer = await self._next_goal()
        elif tool == wording.FINISH:
            text = arguments.get("reply") or ""
            answer = await self._move(Reply(text if isinstance(text, str) else _json(text)))
            # If that was the last turn, this is the only sure chance to say so.
            await self._until(lambda: self._asking, _GLANCE)
        else:
            answer = await self._move(Reply(calls=(Call(tool, _json(arguments)),)))
        if self._closed:
            self._told.set()
            return Answer(wording.WORLD_OVER, failed=tool not in wording.CONTROLS)
        return answer

    async def _next_goal(self) -> Answer:
        self._arrived = True
        self._wake()
        if not await self._until(lambda: self._asking and not self._queue, PATIENCE):
            return Answer(wording.NOT_YET)
        self._in_turn = True
        return Answer(wording.turn_text(self._messages), tool_changes=self._tool_changes())

    async def _move(self, reply: Reply) -> Answer:
        if not self._in_turn:  # It was meant for a turn that has ended.
            return Answer(wording.TURN_OVER, failed=True)
        self._known = self._sent
        self._queue.append(move := _Move(reply))
        self._wake()
        if not await self._until(lambda: move.answer, PATIENCE):
            # The world does not say when it cuts a turn short. If it was only slow,
            # `next_goal` gives the same turn again, with the result.
            self._end_turn()
        assert move.answer
        return move.answer

    def _next_move(self) -> Reply:
        if self._closed:
            raise ModelError(CLOSED)
        if not self._queue:
            self._end_turn()
            raise ModelTimeoutError(f"the MCP client made no call for {self._timeout:g} seconds")
        move = self._queue.popleft()
        if move.reply.calls:
            self._made = move
        else:
            move.answer = Answer(wording.FINISHED)
            self._end_turn()
        return move.reply

    def _end_turn(self) -> None:
        if self._made:
            self._made.answer = Answer(wording.NO_RESULT, failed=True)
        while self._queue:
            self._queue.pop().answer = Answer(wording.TURN_OVER, failed=True)
        self._made, self._in_turn = None, False
        self._wake()

    def _tool_changes(self) -> str:
        self._sent = self._tools
        return wording.changes_text(self._known, self._tools)

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def _until(self, holds: Callable[[], object], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (holds() or self._closed):
                    await self._changed.wait()
        return bool(holds())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
