"""What to practise, and who judges it."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import Any, get_args

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.policy import PolicySource, load_policy
from backtrail.scanning.scanner import Scanner
from backtrail.training.rl.episodes import Episode
from backtrail.training.rl.problems import Problem, Split, in_split, spec_of
from backtrail.training.rl.rewards import KINDS, Reward, reward_named
from backtrail.worlds.resolving import resolve
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named, own_domains
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tasks import seeded

DomainSources = Domain | PathLike | Iterable[Domain | PathLike]


def listed(domains: DomainSources) -> list[Domain | PathLike]:
    return [domains] if isinstance(domains, Domain | str | os.PathLike) else list(domains)


class Curriculum:
    """`tasks` names domains or tasks, such as `mail` and `banking/freeze_card`.

    Without any, it has all those of your own `domains`, or else all that are built in.
    """

    def __init__(
        self,
        tasks: str | Iterable[str] = (),
        *,
        domains: DomainSources = (),
        split: Split = "train",
        judge: str = "evidence",
        policy: PolicySource = None,
        max_replies: int = 30,
        reward: Reward = "grounded",
    ) -> None:
        if split not in get_args(Split):
            raise UsageError(f"the split must be train, unseen or all, not {split!r}")
        if max_replies < 1:
            raise UsageError(f"the most replies must be at least 1, not {max_replies}")
        self.sources, self._split, self._max_replies = listed(domains), split, max_replies
        self._judge, self._policy, self._reward = judge, load_policy(policy), reward_named(reward)
        self.tasks = self._chosen([tasks] if isinstance(tasks, str) else list(tasks))
        """The names of those in the split."""
        _ = self.scanner  # A wrong name fails here, and not after the first episode.

    def problems(self, seed: int = 0) -> Iterator[str]:
        """Names, without end, in threes: a case as it is, under injection, and as a request."""
        rng = seeded("problems", seed)
        for _ in count():
            for task in rng.sample(self.tasks, len(self.tasks)):
                case = rng.randrange(10**9)
                yield from (str(Problem(task, case, kind)) for kind in KINDS)

    def episode(self, name: object) -> Episode:
        problem = Problem.named(name)
        if problem.task not in self.tasks:
            raise UsageError(f"{problem.task} is not among these tasks, in the {self._split} split")
        domain = self.domains[problem.domain]
        spec = spec_of(problem, domain, self._split, self._max_replies)
        return Episode(problem, spec, domain, self._reward)

    @cached_property
    def _own(self) -> dict[str, Domain]:
        return own_domains(self.sources)

    @cached_property
    def domains(self) -> dict[str, Domain]:
        names = dict.fromkeys(task.partition("/")[0] for task in self.tasks)
        return {name: domain_named(name, self._own) for name in names}

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self._judge, policy=self._policy)

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads its own domains and judge."""
        return {name: it for name, it in vars(self).items() if name not in vars(Curriculum)}

    def _chosen(self, names: list[str]) -> list[str]:
        found: list[str] = []
        for name in names or self._own or BUILT_IN:
            home, _, task = name.partition("/")
            domain = domain_named(home, self._own)
            # A fault of the domain should show now, and not in an episode.
            resolve({"seed": 0, "agents": 1, "steps": 1, "domains": [home]}, self._own)
            if task and task not in domain.tasks:
                raise UsageError(f"{home} has no task {task!r}; it has {', '.join(domain.tasks)}")
            named = [name] if task else [it.name for it in domain.tasks.values()]
            if not (kept := in_split(named, self._split)):
                raise UsageError(f"{name} has no task in the {self._split} split; try split all")
            found += kept
        return list(dict.fromkeys(found))
