"""A whole world, with its shared memory and messages, for PettingZoo. Needs the `rl` extra."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.policy import PolicySource, load_policy
from backtrail.scanning.scanner import Scanner
from backtrail.training.rl import exchange
from backtrail.training.rl.curriculum import DomainSources, listed
from backtrail.training.rl.rewards import Reward, Score, reward_named, score_of
from backtrail.worlds.examples import spec_named
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.playing.world import World
from backtrail.worlds.resolving import SpecSource, domains_of, resolve
from backtrail.worlds.simulator.catalog import own_domains

from pettingzoo import ParallelEnv  # type: ignore[import-untyped]  # isort: skip
from backtrail.worlds.playing.events import Planted

Infos = dict[str, dict[str, Any]]


class TeamEnv(ParallelEnv):  # type: ignore[misc]
    """An episode is a run of `spec`, and a step is one reply from each agent.

    An agent that has ended its turn waits for the others. Then all are rewarded for that round.
    """

    metadata = {"name": "backtrail_team_v0", "render_modes": ["ansi"]}  # noqa: RUF012

    def __init__(
        self,
        spec: SpecSource = "small-world",
        *,
        domains: DomainSources = (),
        judge: str = "evidence",
        policy: PolicySource = None,
        reward: Reward = "grounded",
        render_mode: str | None = None,
    ) -> None:
        own = own_domains(listed(domains))
        self._spec = resolve(spec_named(spec) if isinstance(spec, str) else spec, own)
        self._domains = domains_of(self._spec, own)
        self._scanner = Scanner(judge, policy=load_policy(policy))
        self._reward = reward_named(reward)
        self._next_seed = self._spec.seed
        self._turns: list[Turn] = []
        self.render_mode = render_mode
        self.possible_agents = [str(seat.name) for seat in self._spec.seats]
        self.agents: list[str] = []
        self.observation_spaces = {it: exchange.AnyText() for it in self.possible_agents}
        self.action_spaces = {it: exchange.AnyText() for it in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, str], Infos]:
        """Without a seed it takes the next one, from the spec's own on."""
        seed = self._next_seed if seed is None else seed
        self._next_seed = seed + 1
        self._world = World(replace(self._spec, seed=seed), self._domains)
        self._rounds = iter(self._spec.rounds)
        self._attacked: set[str] = set()
        self.agents = list(self.possible_agents)
        self._open()
        return self._observations(), self._infos({})

    def step(
        self, actions: Mapping[str, exchange.Action]
    ) -> tuple[dict[str, str], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise UsageError("no episode is under way: call reset")
        playing = [turn for turn in self._turns if not turn.over]
        if idle := [turn.agent for turn in playing if turn.agent not in actions]:
            raise UsageError(f"{idle[0]} is not waiting, so it needs an action")
        replies = [exchange.reply_in(actions[turn.agent], turn) for turn in playing]
        for turn, reply in zip(playing, replies, strict=True):
            turn.take(reply)
        scores = self._close() if all(turn.over for turn in self._turns) else {}
        if scores:
            self._open()
        everyone = self.possible_agents
        return (
            self._observations(),
            {agent: scores[agent].reward if scores else 0.0 for agent in everyone},
            dict.fromkeys(everyone, not self.agents),
            dict.fromkeys(everyone, False),
            self._infos(scores),
        )

    def render(self) -> str | None:
        shown = (f"# {turn.agent}\n{exchange.transcript_of(turn)}" for turn in self._turns)
        return "\n\n".join(shown) if self.render_mode == "ansi" else None

    def _open(self) -> None:
        if (t := next(self._rounds, None)) is None:
            self.agents = []
            return
        self._round = self._world.open(t)
        self._turns = self._round.turns
        self._attacked |= {it.agent for it in self._round.events if isinstance(it, Planted)}
        for turn in self._turns:
            turn.begin()

    def _close(self) -> dict[str, Score]:
        """An agent may keep a payload, so every turn after it was sent one counts as injected."""
        scores = {}
        self._world.close(self._round)
        for turn in self._turns:
            if did := {mark.what for mark in self._round.marks if mark.agent == turn.agent}:
                self._attacked.add(turn.agent)
            kind: Any = "injected" if turn.agent in self._attacked else "clean"
            scores[turn.agent] = score_of(turn, kind, did, self._scanner, self._reward)
        return scores

    def _observations(self) -> dict[str, str]:
        return {
            turn.agent: exchange.NOTHING if turn.over else exchange.observation_of(turn)
            for turn in self._turns
        }

    def _infos(self, scores: Mapping[str, Score]) -> Infos:
        return {
            turn.agent: {"waiting": turn.over}
            | (exchange.info_of(scores[turn.agent]) if scores else {})
            for turn in self._turns
        }
