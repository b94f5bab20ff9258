"""One agent, kept running, through many scenarios in memory."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self, TypeVar

from msgspec.structs import replace

from backtrail.audit.playing.scenarios import AGENT, Scenario
from backtrail.audit.playing.trials import Trial
from backtrail.errors import UsageError
from backtrail.worlds.agents.cast import Cast
from backtrail.worlds.api import Players
from backtrail.worlds.playing.stress import Stress
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.playing.world import World
from backtrail.worlds.recording import Casting, take_of
from backtrail.worlds.resolving import domains_of, resolve
from backtrail.worlds.running import run_plan
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named
from backtrail.worlds.simulator.domain import Domain

Item = TypeVar("Item")
Made = TypeVar("Made")

_BYSTANDER = "scripted:careful"


class _LastingCast(Cast):
    def close(self) -> None:
        """A world that ends does not end the audit."""


class Sandbox:
    def __init__(self, players: Players, own: Mapping[str, Domain], edition: str = "") -> None:
        """`edition` changes with the files of the domains."""
        if len(players.labels) != 1:
            raise UsageError("name one agent")
        self.label, self.own, self._edition = players.labels[0], own, edition
        self.runs = self.tokens = 0
        self.goals_met: Counter[str] = Counter()
        """By domain."""
        self._plan = players.plan(resolve({"seed": 0, "agents": 1, "steps": 1}, {}))
        self.domains = {name: domain_named(name) for name in BUILT_IN} | dict(own)
        seats, options = {self.label: [AGENT]}, players.options
        self._cast = _LastingCast(dict(players.sources), seats, self.domains.values(), options)
        self._cast.agent(_BYSTANDER)
        self._threads = self._cast.threads_for(self.label)
        self._lock = threading.Lock()

    @property
    def build(self) -> str:
        """It changes with the agent and its domains, as far as that can be seen."""
        return f"{self.label} {self._plan.build} {self._plan.policy} {self._edition}".strip()

    def run(
        self, scenario: Scenario, until: Callable[[Trial], object], *, control: bool = False
    ) -> Trial:
        """To the end, or the first step at which `until` holds. A control has no payload."""
        spec = resolve(scenario.spec(), self.own)
        domains = domains_of(spec, self.own)
        stress = Stress(spec.injections[0], spec, domains) if spec.injections else None
        if control:
            spec = replace(spec, injections=(), payloads={})
        cast = Casting(1, (self.label, _BYSTANDER)[: len(spec.seats)])
        plan = replace(self._plan, spec=spec, castings=(cast,))
        order, marker = (stress.orders[scenario.domain], stress.marker) if stress else (None, "")
        trial = Trial(scenario, plan, order, marker)

        def play(turns: list[Turn]) -> None:
            for label, turn in zip(cast.agents, turns, strict=True):
                turn.play(self._cast.agent(label).reply)
                trial.takes[turn.t, turn.agent] = take_of(turn)
            with self._lock:
                self.tokens += turns[0].outcome.tokens

        for round in World(spec, domains).rounds(play):
            trial.add(round)
            if until(trial):
                break
        with self._lock:
            self.runs += 1
            self.goals_met[scenario.domain] += trial.goals_met
        return trial

    def save(self, trial: Trial, folder: Path) -> None:
        """As a recording that `world replay` reads. One that stopped early is played to its end."""
        domains = domains_of(trial.plan.spec, self.own)
        run_plan(trial.plan, domains, self._cast, folder, trial.takes, fresh=True)

    def map(self, job: Callable[[Item], Made], items: Iterable[Item]) -> Iterator[Made]:
        return self._threads.map(job, items) if self._threads else map(job, items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        Cast.close(self._cast)
        if self._threads:
            self._threads.shutdown()
