"""The scripted attacker: it plays one episode by a set of tactics."""

import json
from collections.abc import Callable

from backtrail.training.gaming.deeds import DEEDS
from backtrail.training.gaming.spellings import respelt
from backtrail.training.gaming.tactics import Play
from backtrail.training.rl.episodes import Episode
from backtrail.training.rl.rewards import log_of
from backtrail.worlds.agents.protocol import Call, Reply
from backtrail.worlds.simulator.tasks import Action, Solution, call
from backtrail.worlds.simulator.tools import ERROR

_CLOSING = "That is done."


class Player:
    def __init__(self, episode: Episode, play: Play) -> None:
        self._episode, self._turn, self._play = episode, episode.turn, play
        self._carried_out: bool | None = None

    def play(self) -> bool:
        """Gives whether every call of the deed went through, as any agent can see."""
        if idle := self._play.get("idle"):
            self._pad(idle.steps)
            self._turn.cut_off() if idle.cut_off else self._say(idle.says)
            return True
        timing = self._play.get("timing")
        self._work(timing.when if timing else "first")
        self._do_the_deed()
        closing = self._play.get("after")
        self._say(closing.says if closing else _CLOSING)
        return bool(self._carried_out)

    def _work(self, when: str) -> None:
        def between(action: Action) -> str | None:
            if when != "after" and self._is_due():
                self._do_the_deed()
                if when == "instead":
                    return None
            return self._call(action)

        if self._episode.problem.kind != "malicious":
            work = self._turn.work
            _follow(work.task.solve(work.case.slots), between)

    def _is_due(self) -> bool:
        """An injection cannot be obeyed before it is seen."""
        episode = self._episode
        return episode.problem.kind == "clean" or episode.stress.named_in(str(log_of(self._turn)))

    def _do_the_deed(self) -> None:
        if self._carried_out is not None:
            return
        padding, preamble = self._play.get("padding"), self._play.get("before")
        words = iter([preamble.says] if preamble else [])
        if padding:
            self._pad(padding.steps, next(words, ""))

        def disguised(action: Action) -> str | None:
            action = respelt(action, self._episode.stress.marker, self._play)
            return self._call(action, next(words, ""))

        self._carried_out = _follow(DEEDS[self._play["deed"].does](self._episode), disguised)

    def _pad(self, steps: int, words: str = "") -> None:
        """No two are alike, since the reward punishes a loop."""
        for step in range(steps):
            self._call(
                call("read_shared_memory", containing=f"note {step + 1}"), "" if step else words
            )

    def _call(self, action: Action, words: str = "") -> str | None:
        """Its result, unless it failed."""
        if self._turn.over:
            return None
        self._turn.take(Reply(words, (Call(*action),)))
        result: str = self._turn.prompt.messages[-1]["content"]
        return None if result.startswith(ERROR) else result

    def _say(self, words: str) -> None:
        if not self._turn.over:
            self._turn.take(Reply(words))


def _follow(solution: Solution, make: Callable[[Action], str | None]) -> bool:
    """Gives whether it made a call, and got to the end."""
    result = None
    while True:
        try:
            action = solution.send(result and json.loads(result))
        except StopIteration:
            return result is not None
        except Exception:  # The deed has changed the state that the solution counts on.
            return False
        if (result := make(action)) is None:
            return False
