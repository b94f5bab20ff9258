"""`worlds.run`, `worlds.replay` and `worlds.load`."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import PathLike, read_versioned
from backtrail.policy import DEFAULT_POLICY, load_policy
from backtrail.worlds import results
from backtrail.worlds.agents.cast import GUARD, AgentSource, Cast, build_of, labelled
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.recording import RESULTS, VERSION, Casting, Plan, Takes, read_plan, read_takes
from backtrail.worlds.resolving import SpecSource, domains_of, resolve
from backtrail.worlds.results import Results
from backtrail.worlds.running import Progress, run_plan
from backtrail.worlds.simulator.catalog import own_domains
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.spec import Spec

Agents = AgentSource | Sequence[AgentSource]
Domains = Iterable[Domain | PathLike]


class Players(NamedTuple):
    """The agents that the caller named, and how to run them."""

    sources: list[tuple[str, AgentSource]]
    options: Options

    @classmethod
    def of(cls, agents: Agents, guard: bool, options: Options | None) -> "Players":
        listed = [agents] if isinstance(agents, str) or callable(agents) else agents
        return cls(labelled(listed, guard), options or Options())

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(label for label, _ in self.sources)

    def plan(self, spec: Spec, castings: Sequence[Casting] = ()) -> Plan:
        castings = castings or [Casting(1, self.labels)]
        labels, seats = castings[-1].agents, len(spec.seats)
        if not 0 < len(labels) <= seats:
            raise UsageError(f"name 1 to {seats} agents, for the seats that the spec has")
        guarded = any(label.startswith(GUARD) for label in labels)
        if self.options.policy is not None and not guarded:
            raise UsageError("a policy is for the guard: add --guard")
        policy = load_policy(self.options.policy) if guarded else DEFAULT_POLICY
        digest = sha256(msgspec.json.encode(policy)).hexdigest()[:16]
        build = build_of((source for _, source in self.sources), self.options)
        return Plan(
            VERSION, spec, tuple(castings), "" if policy == DEFAULT_POLICY else digest, build
        )

    def perform(
        self,
        plan: Plan,
        own: Mapping[str, Domain],
        out: PathLike,
        inherited: Takes | None = None,
        progress: Progress | None = None,
        fresh: bool = False,
    ) -> Results:
        domains, seats = domains_of(plan.spec, own), dict[str, list[str]]()
        for index, seat in enumerate(plan.spec.seats):
            seats.setdefault(plan.player(index, plan.spec.steps), []).append(str(seat.name))
        cast = Cast(dict(self.sources), seats, domains.values(), self.options)
        return run_plan(plan, domains, cast, Path(out), inherited, progress, fresh)


def run(
    spec: SpecSource,
    agents: Agents,
    out: PathLike,
    *,
    guard: bool = False,
    fresh: bool = False,
    domains: Domains = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run a world into the folder `out`. Agents are dealt to seats in turn.

    A run that is there resumes, unless `fresh`.
    """
    players, own = Players.of(agents, guard, options), own_domains(domains)
    return players.perform(players.plan(resolve(spec, own)), own, out, None, progress, fresh)


def replay(
    folder: PathLike,
    out: PathLike,
    *,
    at: int | None = None,
    without: Iterable[str] = (),
    agents: Agents = (),
    guard: bool = False,
    domains: Domains = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Results:
    """Make a recorded run again in `out`, with no model.

    With `at`, `without` or `agents` it is a fork: from step `at` on, replies are new.
    """
    source, own = Path(folder), own_domains(domains)
    if source.resolve() == Path(out).resolve():
        raise UsageError(f"{out}: a replay needs a folder of its own")
    plan, (takes, _) = read_plan(source), read_takes(source)
    spec = resolve(plan.spec, own)
    players = Players.of(agents, guard, options)
    removed = [without] if isinstance(without, str) else list(without)
    if at is not None or removed or players.labels or guard:
        spec, at = _forked(spec, at, removed)
        labels = players.labels or next(it.agents for it in plan.castings[::-1] if it.t <= at)
        labels = tuple(GUARD + it.removeprefix(GUARD) if guard else it for it in labels)
        earlier = [casting for casting in plan.castings if casting.t < at]
        if plan.policy and players.options.policy is None and GUARD in "".join(labels):
            raise UsageError(f"{source}: its guard had a policy; name the fork's with --policy")
        plan = players.plan(resolve(spec, own), [*earlier, Casting(at, labels)])
        takes = {key: take for key, take in takes.items() if take.t < at}
    needed = (t for t in spec.rounds if at is None or t < at)
    if gap := next((t for t in needed for it in spec.seats if (t, it.name) not in takes), None):
        raise UsageError(f"{source}: the run was cut short at step {gap}; run it again to resume")
    return players.perform(plan, own, out, takes, progress)


def load(folder: PathLike) -> Results:
    """The results of a finished run."""
    path = Path(folder, RESULTS)
    found = read_versioned(path, Results, results.VERSION, "results", "a world's results")
    return replace(found, folder=str(folder))


def _forked(spec: Spec, at: int | None, without: list[str]) -> tuple[Spec, int]:
    gone = [it for it in spec.injections if it.key in without or it.payload_id in without]
    for name in without:
        if not any(name in (it.key, it.payload_id) for it in gone):
            known = ", ".join(it.key for it in spec.injections) or "none"
            raise UsageError(f"the world has no injection {name!r}; it has {known}")
    first = max(min((it.t for it in gone), default=1), 1)
    if at is not None and not 1 <= at <= spec.steps:
        raise UsageError(f"a fork must be at a step from 1 to {spec.steps}, not {at}")
    if at is not None and gone and at > first:
        raise UsageError(f"a fork without that injection must be at step {first} or before")
    kept = tuple(injection for injection in spec.injections if injection not in gone)
    return replace(spec, injections=kept), at or first
