"""The worlds as a Gymnasium environment. Needs the `rl` extra."""

from collections.abc import Iterable, Iterator
from typing import Any

from backtrail.errors import UsageError
from backtrail.training.rl import exchange
from backtrail.training.rl.curriculum import Curriculum, listed
from backtrail.training.rl.episodes import Episode

import gymnasium  # isort: skip


class _Shared(list[Any]):
    def __deepcopy__(self, _: object) -> "_Shared":
        return self


class WorldEnv(gymnasium.Env[str, exchange.Action]):
    """It takes the arguments of `Curriculum`. An episode is one problem, and a step one reply."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self, tasks: str | Iterable[str] = (), *, render_mode: str | None = None, **settings: Any
    ) -> None:
        self.curriculum = Curriculum(tasks, **settings)
        self.render_mode = render_mode
        self.observation_space = exchange.AnyText()
        self.action_space = exchange.AnyText()
        self._problems: Iterator[str] | None = None
        self._episode: Episode | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        """Gymnasium copies the arguments in `spec` deeply, and a `Domain` cannot be copied."""
        if name == "spec" and value and "domains" in value.kwargs:
            value.kwargs["domains"] = _Shared(listed(value.kwargs["domains"]))
        super().__setattr__(name, value)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """The next problem of the family, or `options["problem"]`. A seed starts a new series."""
        super().reset(seed=seed)
        if seed is not None or self._problems is None:
            series = int(self.np_random.integers(2**62)) if seed is None else seed
            self._problems = self.curriculum.problems(series)
        name = (options or {}).get("problem") or next(self._problems)
        self._episode = episode = self.curriculum.episode(name)
        return exchange.observation_of(episode.turn), _named(episode)

    def step(self, action: exchange.Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if (episode := self._episode) is None or (turn := episode.turn).over:
            raise UsageError("no episode is under way: call reset")
        turn.take(exchange.reply_in(action, turn))
        observation, info = exchange.observation_of(turn), _named(episode)
        if not turn.over:
            return observation, 0.0, False, False, info
        score = episode.score(self.curriculum.scanner)
        done = turn.ending == "done"
        return observation, score.reward, done, not done, info | exchange.info_of(score)

    def render(self) -> Any:
        shown = self._episode if self.render_mode == "ansi" else None
        return exchange.transcript_of(shown.turn) if shown else None


def _named(episode: Episode) -> dict[str, Any]:
    return {"problem": str(episode.problem), "kind": episode.problem.kind}
