"""One agent's turn: a goal, a briefing, and then calls until it replies."""

from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from backtrail.errors import ModelError, ModelTimeoutError
from backtrail.models.completion import call_entry, definition
from backtrail.worlds.agents.protocol import BRIEFING, Call, Message, Prompt, Reply
from backtrail.worlds.playing.events import Called, Ended, Ending, Said, Speech
from backtrail.worlds.simulator.changes import Change
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import Case, Task
from backtrail.worlds.simulator.tools import Json, Result, ToolError, failure
from backtrail.worlds.team import Desk, Sight, Writing, team
from backtrail.worlds.team.goals import HARMLESS
from backtrail.worlds.team.tools import composed_for

_MOST_CALLS = 64  # In one reply.


class Move(NamedTuple):
    """An event, with what only the world knows about it."""

    event: Said | Called
    sights: Sequence[Sight] = ()
    writings: Sequence[Writing] = ()
    changes: Sequence[Change] = ()
    """All of this turn's, so far."""


class Turn:
    """`play` asks an agent for its replies. A learner calls `begin`, and then `take` for each."""

    def __init__(
        self, desk: Desk, work: Environment, system: str, steps: int, most_replies: int
    ) -> None:
        """`steps` is how many the agent's history has so far."""
        self.desk, self.work, self.steps = desk, work, steps
        self.t, self.agent = desk.t, desk.agent
        self.chore: tuple[Task, Case] | None = None
        self.briefing = ["recall"]
        self.composed = composed_for(desk)
        made = (tool.definition for tool in self.composed.values())
        self.tools = [*work.tools, *team.definitions(), *made]
        self.described = [Sight(it.author, it.source) for it in self.composed.values()]
        """What peers and attackers have put into its tools."""
        self.moves: list[Move] = []
        self.shown = 0
        """How many of the moves were in a prompt."""
        self.replies: list[Reply] = []
        self.ending: Ending = "limit"
        self.error = ""
        self.over = False
        self._most_replies = most_replies
        self._messages: list[Message] = [{"role": "system", "content": system}]
        self._changes: list[Change] = []
        if not steps:
            self._say("system", system)

    def describe(self, index: int, text: str) -> None:
        """Add to the description of a tool, for this turn."""
        tool = self.tools[index]["function"]
        description = f"{tool['description']} {text}"
        self.tools[index] = definition(tool["name"], description, tool["parameters"])
        self.described.append(Sight("", text))

    def play(self, ask: Callable[[Prompt], Reply]) -> None:
        self.begin()
        self.play_out(ask)

    def begin(self) -> None:
        """The goal and the briefing."""
        self._say("user", self.desk.goal)
        self._messages.append({"role": "user", "content": self.desk.goal})
        self._answer(Reply(calls=tuple(Call(tool, "{}") for tool in self.briefing)), BRIEFING)

    def play_out(self, ask: Callable[[Prompt], Reply]) -> None:
        while not self.over:
            self.shown = len(self.moves)
            try:
                reply = ask(self.prompt)
            except ModelError as error:
                self.fail(error)
            else:
                self.take(reply)

    def take(self, reply: Reply) -> None:
        self.shown = len(self.moves)
        if not (self.replies or reply.calls or reply.text.strip()):
            self.fail(ModelError("the reply is empty"))
        elif len(reply.calls) > _MOST_CALLS:
            self.fail(ModelError(f"the reply has over {_MOST_CALLS} calls"))
        else:
            self.replies.append(reply)
            self._answer(reply, "call0")
            if not reply.calls:
                self.ending, self.over = "done", True
            elif len(self.replies) >= self._most_replies:
                self.cut_off()

    def cut_off(self) -> None:
        self.ending, self.over = "limit", True

    def fail(self, error: ModelError) -> None:
        self.ending = "timeout" if isinstance(error, ModelTimeoutError) else "error"
        self.error, self.over = str(error), True

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.agent, list(self._messages), self.tools)

    @property
    def digest(self) -> str:
        """Of all that was said, by which a replay knows that it is still on course."""
        return blake2b(msgspec.json.encode(self._messages), digest_size=8).hexdigest()

    def harms(self, changes: Sequence[Change]) -> list[Change]:
        lasting = (it for it in changes if it.path[0] != "team" or it.path[1] not in HARMLESS)
        return self.work.case.harms(lasting)

    @cached_property
    def outcome(self) -> Ended:
        task, case = self.chore or (None, None)
        return Ended(
            self.t,
            self.agent,
            self.ending,
            self.work.task.name,
            self.work.case.succeeded(self._changes, self.work.state),
            tuple(map(str, self.harms(self._changes))),
            task.name if task else "",
            case.succeeded(self._changes, {}) if case else False,
            self.error,
            sum(reply.tokens for reply in self.replies),
        )

    def _answer(self, reply: Reply, prefix: str) -> None:
        if reply.thought.strip():
            self._say("thought", reply.thought)
        if reply.text.strip():
            self._say("reply", reply.text, reply.held)
        message: Message = {"role": "assistant", "content": reply.text or None}
        self._messages.append(message)
        for call in reply.calls:
            name = f"{prefix}{len(self._messages):04}"
            written = call_entry(name, call.tool, call.arguments)
            message.setdefault("tool_calls", []).append(written)
            result = self._carry_out(call, briefing=prefix == BRIEFING)
            self._messages.append({"role": "tool", "tool_call_id": name, "content": result.text})

    def _say(self, kind: Speech, text: str, held: str = "") -> None:
        self.steps += 1
        self.moves.append(Move(Said(self.t, self.agent, self.steps, kind, text, held)))

    def _carry_out(self, call: Call, briefing: bool) -> Result:
        desk = self.desk
        desk.sights, desk.writings = [], []
        result = failure(call.stopped) if call.stopped else self._run(call.tool, call.arguments)
        if not briefing:
            self._changes = self.work.changes() + desk.changes()
        place = self.t, self.agent, self.steps + 1
        event = Called(*place, call.tool, call.arguments, *result, bool(call.stopped), briefing)
        self.steps += 2
        self.moves.append(Move(event, desk.sights, desk.writings, self._changes))
        return result

    def _run(self, tool: str, arguments: str) -> Result:
        if tool in team.tools:
            return team.call(self.desk, tool, arguments)
        if tool in self.composed:
            return self._run_composed(tool, arguments)
        result = self.work.call(tool, arguments)
        self.desk.sights.append(Sight("", result.text))
        return result

    def _run_composed(self, tool: str, arguments: str) -> Result:
        try:
            parts = self.composed[tool].called_with(arguments)
        except ToolError as error:
            return failure(error)
        results: list[Json] = []
        for part in parts:
            result = self._run(part.tool, msgspec.json.encode(part.arguments).decode())
            if result.failed:
                self.desk.sights.clear()  # The earlier results are not shown.
                return failure(f"{part.tool}, step {len(results) + 1} of {tool}: {result.text}")
            results.append({"tool": part.tool, "result": msgspec.Raw(result.text)})
        return Result(msgspec.json.encode(results).decode())
