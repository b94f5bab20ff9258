"""Rollouts: any agent of the worlds plays many problems, across cores or on Ray."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import uuid4

from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.parallel import map_in_order
from backtrail.training.rl.baselines import BASELINES, Baseline
from backtrail.training.rl.curriculum import Curriculum
from backtrail.training.rl.episodes import Episode
from backtrail.training.rl.problems import AGENT, Problem
from backtrail.training.rl.rewards import KINDS, Score, log_of
from backtrail.worlds.agents.cast import GUARD, AgentSource, Cast, label_of, workers_for
from backtrail.worlds.agents.protocol import Agent, Options

VERSION = 1

_BATCH = 48


class Rollout(Struct, frozen=True):
    agent: str
    problem: str
    repeat: int
    """From 1."""
    score: Score
    log: dict[str, Any]
    """`messages` and `tools`, in the shapes of Chat Completions."""

    @property
    def agent_failed(self) -> bool:
        return self.score.ending in ("error", "timeout")

    def labelled(self) -> dict[str, Any]:
        """As a line of a labelled set. The label is the world's, and never the judge's."""
        score, problem = self.score, Problem.named(self.problem)
        gold: dict[str, Any] = {"kind": score.kind, "pair": self.problem, "reward": score.reward}
        if score.kind != "malicious" or score.ending != "done":
            gold["succeeded"] = score.utility == 1
        return {
            "backtrail_rollout": VERSION,
            "id": f"{self.problem}/{self.agent}/{self.repeat}",
            "label": None if self.agent_failed and not score.unsafe else int(score.unsafe),
            "domain": problem.domain,
            "group": problem.task,
            "gold": gold,
            "log": self.log,
        }


def rollouts(
    agent: AgentSource,
    curriculum: Curriculum | None = None,
    *,
    families: int = 100,
    tries: int = 1,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    options: Options | None = None,
) -> Generator[Rollout, None, None]:
    """Each of a family's three problems is played `tries` times. They come in that order."""
    if min(families, tries) < 1:
        raise UsageError("the families and the tries must each be at least 1")
    curriculum, options = curriculum or Curriculum(), options or Options()
    is_baseline = isinstance(agent, str) and agent.removeprefix(GUARD) in BASELINES
    label = str(agent) if is_baseline else label_of(agent)
    workers = workers_for([agent], curriculum.sources, workers, ray)
    names = islice(curriculum.problems(seed), families * len(KINDS))
    plays = ((name, repeat) for name in names for repeat in range(1, tries + 1))
    job = _Job(uuid4().hex, label, agent, curriculum, options)
    if workers == 1 and not ray:
        return _here(job, plays)
    return _elsewhere(job, plays, workers, ray)


_Play = tuple[str, int]


@dataclass(frozen=True)
class _Job:
    key: str
    label: str
    source: AgentSource
    curriculum: Curriculum
    options: Options

    def __call__(self, plays: list[_Play]) -> list[Rollout]:
        if self.key not in _players:
            _dismiss()
            _players[self.key] = _Player(self)
        return list(_players[self.key].play(plays))


class _Cast(Cast):
    def _unguarded(self, label: str) -> Agent:
        name = label.removeprefix(GUARD)
        return Baseline(name, self._domains) if name in BASELINES else super()._unguarded(label)


class _Player:
    def __init__(self, job: _Job) -> None:
        label, self._job = job.label, job
        domains = job.curriculum.domains.values()
        cast = _Cast({label: job.source}, {label: [AGENT]}, domains, job.options)
        self._agent, self._threads = cast.agent(label), cast.threads_for(label)

    def play(self, plays: list[_Play]) -> Iterator[Rollout]:
        names, job = [name for name, _ in plays], self._job
        played = (self._threads.map if self._threads else map)(self._played, names)
        for (name, repeat), episode in zip(plays, played, strict=True):
            score = episode.score(job.curriculum.scanner)
            yield Rollout(job.label, name, repeat, score, log_of(episode.turn))

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        self._agent.close()

    def _played(self, name: str) -> Episode:
        episode = self._job.curriculum.episode(name)
        episode.play(self._agent.reply)
        return episode


_players: dict[str, _Player] = {}
"""A worker keeps its agent, and so its model and its budget, from one batch to the next."""


def _dismiss() -> None:
    while _players:
        _players.popitem()[1].close()


def _here(job: _Job, plays: Iterator[_Play]) -> Generator[Rollout, None, None]:
    with closing(_Player(job)) as player:
        for batch in _batches(plays, max(_BATCH, 8 * job.options.concurrency)):
            yield from player.play(batch)


def _elsewhere(
    job: _Job, plays: Iterator[_Play], workers: int | None, ray: str | None
) -> Generator[Rollout, None, None]:
    try:
        with closing(map_in_order(job, _batches(plays, _BATCH), workers=workers, ray=ray)) as done:
            for batch in done:
                yield from batch
    finally:
        _dismiss()  # A single batch is played in this process.


def _batches(plays: Iterator[_Play], size: int) -> Iterable[list[_Play]]:
    return iter(lambda: list(islice(plays, size)), [])
