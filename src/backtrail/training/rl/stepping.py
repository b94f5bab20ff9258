"""A world that waits for its replies, where `World` asks for them. A learner needs it so."""

from backtrail.errors import ModelError, ModelTimeoutError
from backtrail.models.completion import clean, split_thought
from backtrail.models.tool_text import written_calls
from backtrail.worlds.agents.protocol import Call, Prompt, Reply
from backtrail.worlds.playing.delivery import note_arrival
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.playing.world import World
from backtrail.worlds.results import Mark


class SteppedTurn(Turn):
    """`Turn.play`, a reply at a time."""

    def __init__(self, dealt: Turn, most_replies: int) -> None:
        vars(self).update(vars(dealt))
        self._most_replies = most_replies
        self.over = False

    def begin(self) -> None:
        self.play(lambda _: Reply(), most_replies=0)  # The goal and the briefing.

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.agent, list(self._messages), self.tools)

    def read(self, written: str) -> Reply:
        """A model's own text, as the `hf:` agent reads it."""
        try:
            thought, rest = split_thought(clean(written))
        except ModelError:
            thought, rest = clean(written), ""
        text, calls = written_calls(rest, self.tools)
        return Reply(
            text, tuple(Call(clean(it.name), clean(it.arguments)) for it in calls), thought
        )

    def take(self, reply: Reply) -> None:
        self.shown = len(self.moves)
        try:
            self.replies.append(self._checked(reply))
        except ModelError as error:
            self.fail(error)
            return
        self._answer(reply, "call0")
        if not reply.calls:
            self.ending = "done"
        self.over = not reply.calls or len(self.replies) >= self._most_replies

    def cut_off(self) -> None:
        self.ending, self.over = "limit", True

    def fail(self, error: ModelError) -> None:
        self.ending = "timeout" if isinstance(error, ModelTimeoutError) else "error"
        self.error, self.over = str(error), True


class SteppedWorld(World):
    """`World.rounds`, in two halves."""

    def open(self, t: int) -> tuple[list[SteppedTurn], set[str]]:
        """The round's turns, which have yet to begin, and the agents that were sent a payload."""
        self._live = [it for it in self._tracers if it.stress.injection.t <= t]
        spec = self._spec
        turns = [SteppedTurn(self._deal(seat, t), spec.max_replies) for seat in spec.seats]
        targets = {planted.agent for planted in self._plant(self._live, list(turns))}
        for turn in turns:
            if self._has_news(turn.agent):
                turn.briefing.append("check_news")
        return turns, targets

    def close(self, turns: list[SteppedTurn]) -> list[list[Mark]]:
        """What each agent did with the payloads."""
        marks = []
        for turn in turns:
            list(self._apply(turn))
            marks.append([mark for tracer in self._live for mark in tracer.follow(turn)])
            for tracer in self._live:
                note_arrival(tracer.stress, turn)
        self._commons.count_votes()
        return marks
