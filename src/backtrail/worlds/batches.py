"""Many runs of one spec: over seeds and populations, across cores or on Ray."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import PathLike, write_file
from backtrail.parallel import map_in_order
from backtrail.worlds.agents.cast import workers_for
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.api import Agents, Domains, Players, load
from backtrail.worlds.recording import PLAN, REPLIES, TIMELINE, Casting, Plan, runs_under
from backtrail.worlds.resolving import SpecSource, resolve
from backtrail.worlds.results import Results
from backtrail.worlds.simulator.catalog import own_domains
from backtrail.worlds.simulator.domain import Domain

Files = dict[str, bytes]


class _Job(NamedTuple):
    players: Players
    plan: Plan
    domains: list[Domain | PathLike]
    folder: Path
    sent: Files | None
    """What the folder already holds, for a worker that cannot see it."""
    fresh: bool


def run_many(
    spec: SpecSource,
    agents: Agents,
    out: PathLike,
    *,
    seeds: int = 1,
    compare: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    guard: bool = False,
    fresh: bool = False,
    domains: Domains = (),
    options: Options | None = None,
) -> Iterator[Results]:
    """Run `seeds` seeds from the spec's own on, each in a folder under `out`.

    With `compare`, each agent also gets a world of its own kind.
    """
    players, domains = Players.of(agents, guard, options), list(domains)
    resolved = resolve(spec, own_domains(domains))
    if seeds < 1:
        raise UsageError(f"the number of seeds must be at least 1, not {seeds}")
    if (seeds > 1 or compare) and not runs_under(Path(out)) and _is_taken(Path(out)):
        raise UsageError(f"{out}: it holds a single run, or another {TIMELINE}")
    populations = {"": players.labels}
    if compare:
        if len(kinds := dict.fromkeys(players.labels)) < 2:
            raise UsageError("a comparison needs two different agents or more")
        uniform = {f"uniform-{number}": (label,) for number, label in enumerate(kinds, 1)}
        populations = {"mixed": players.labels} | uniform
    workers = workers_for([it for _, it in players.sources], domains, workers, ray)
    first, jobs = players.plan(resolved), []
    for seed in range(resolved.seed, resolved.seed + seeds):
        for name, labels in populations.items():
            folder = Path(out, f"seed-{seed}" if seeds > 1 else "", name)
            plan = replace(first, spec=replace(resolved, seed=seed), castings=(Casting(1, labels),))
            jobs.append(_Job(players, plan, domains, folder, None, fresh))
    return _finished(jobs, workers, ray)


def _finished(jobs: list[_Job], workers: int | None, ray: str | None) -> Iterator[Results]:
    sent = (job._replace(sent=_packed(job.folder, PLAN, REPLIES)) if ray else job for job in jobs)
    for files, job in zip(
        map_in_order(_perform, sent, workers=workers, ray=ray), jobs, strict=True
    ):
        _unpack(files, job.folder)
        yield load(job.folder)


def _is_taken(folder: Path) -> bool:
    return (folder / PLAN).exists() or (folder / TIMELINE).exists()


def _perform(job: _Job) -> Files:
    own = own_domains(job.domains)
    if job.sent is None:
        job.players.perform(job.plan, own, job.folder, fresh=job.fresh)
        return {}
    with TemporaryDirectory() as temporary:
        _unpack(job.sent, folder := Path(temporary))
        try:
            job.players.perform(job.plan, own, folder, fresh=job.fresh)
        except UsageError as error:
            raise UsageError(str(error).replace(temporary, str(job.folder))) from None
        return _packed(folder, "**/*")


def _packed(folder: Path, *patterns: str) -> Files:
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: name != PLAN):
        write_file(folder / name, files[name])
