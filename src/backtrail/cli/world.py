import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.agents import Agents, DomainFiles, Guarded, takes_options
from backtrail.cli.shared.options import (
    Json,
    Ray,
    option,
)
from backtrail.cli.shared.output import FOUND, TROUBLE, complain, print_json, working

if TYPE_CHECKING:
    from backtrail.worlds import Options, Results


@takes_options
def run(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A JSON file, or office.")],
    agents: Agents,
    out: Annotated[Path, option("--out", "A run that is there resumes.")],
    as_json: Json = False,
    guard: Guarded = False,
    domains: DomainFiles = [],  # noqa: B006
    seeds: Annotated[int, option("--seeds", "They count up from the spec's.")] = 1,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run each agent among its own kind.")
    ] = False,
    workers: Annotated[
        int | None, option("--workers", "[default: one a core; for a model, 1]")
    ] = None,
    ray: Ray = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace the run that is in DIR.")] = False,
    *,
    options: "Options",
) -> None:
    """Run a world, and measure what became of each injection."""
    from backtrail import worlds
    from backtrail.worlds.examples import spec_named

    source, kept = spec_named(spec), 0 if fresh else _recorded_turns(out)
    with working() as progress:
        if seeds == 1 and not (compare or ray):
            found = [
                worlds.run(
                    source,
                    agents,
                    out,
                    guard=guard,
                    fresh=fresh,
                    domains=domains,
                    options=options,
                    progress=lambda t, last: progress(f"step {t} of {last}"),
                )
            ]
        else:
            runs = worlds.run_many(
                source,
                agents,
                out,
                seeds=seeds,
                compare=compare,
                workers=workers,
                ray=ray,
                fresh=fresh,
                guard=guard,
                domains=domains,
                options=options,
            )
            found = list(_counted(runs, progress))
    _report(found, out, as_json)
    if kept:
        complain("warning", f"{kept:,} turns were already recorded; --fresh asks for them again")
    _exit_for(found)


@takes_options
def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `world run` wrote.")],
    out: Annotated[Path | None, option("--out", "A fork needs it.")] = None,
    as_json: Json = False,
    at: Annotated[int | None, typer.Option(metavar="N", help="Fork at this step.")] = None,
    without: Annotated[
        list[str], typer.Option(metavar="ID", help="Fork without this payload_id, or ID@STEP.")
    ] = [],  # noqa: B006
    agents: Agents = [],  # noqa: B006
    guard: Guarded = False,
    domains: DomainFiles = [],  # noqa: B006
    *,
    options: "Options",
) -> None:
    """Make a run again from its recording, with no model, or fork it."""
    from backtrail import worlds
    from backtrail.errors import UsageError
    from backtrail.worlds.verifying import compared

    is_fork = at is not None or bool(without or agents or guard)
    if is_fork and not out:
        raise UsageError("a fork needs a folder of its own: add --out DIR")
    with TemporaryDirectory() as temporary, working() as progress:
        found = worlds.replay(
            folder,
            out or temporary,
            at=at,
            without=without,
            agents=agents,
            guard=guard,
            domains=domains,
            options=options,
            progress=lambda t, last: progress(f"step {t} of {last}"),
        )
        different, unchecked = ([], []) if is_fork else compared(folder, Path(found.folder))
    _report([found], out, as_json)
    if different:
        raise UsageError(f"the replay differs from {folder} in {', '.join(different)}")
    if unchecked:
        complain("warning", f"{folder} has nothing to compare with {', '.join(unchecked)}")
    elif not is_fork:
        print("The replay is identical, byte for byte.", file=sys.stderr)
    _exit_for([found])


def check(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Without any: the built-in ones.")
    ] = None,
    seeds: Annotated[int, option("--seeds", "Each makes a case of each task.", min=1)] = 20,
) -> None:
    """Test a domain's tasks and attacks on their own solutions."""
    from backtrail.report.terminal import plural
    from backtrail.text.showing import printable
    from backtrail.worlds import check_domain
    from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named, own_domains

    sound = True
    for domain in own_domains(files).values() if files else map(domain_named, BUILT_IN):
        faults = check_domain(domain, seeds)
        sizes = ", ".join(plural(len(it), noun) for noun, it in domain.contents().items())
        print(f"{domain.name}: {sizes}, {plural(len(faults), 'fault')}")
        for fault in faults:
            print(f"  {printable(fault)}")
        sound = sound and not faults
    if not sound:
        raise typer.Exit(FOUND)


def list_all(domains: DomainFiles = []) -> None:  # noqa: B006
    """List the domains, tasks, attacks, payloads and personas."""
    from backtrail.report.catalog import show_catalog
    from backtrail.report.terminal import console
    from backtrail.worlds.simulator.catalog import own_domains

    show_catalog(console(), own_domains(domains).values())


def _recorded_turns(out: Path) -> int:
    from backtrail.worlds.recording import read_takes, runs_under

    return sum(len(read_takes(folder)[0]) for folder in (out, *runs_under(out)))


def _counted(runs: Iterable["Results"], progress: Callable[[str], None]) -> Iterator["Results"]:
    for count, results in enumerate(runs, 1):
        progress(f"worlds so far: {count}")
        yield results


def _report(found: list["Results"], out: Path | None, as_json: bool) -> None:
    from backtrail.report.terminal import console
    from backtrail.report.timeline import write_timeline
    from backtrail.report.world import show_worlds
    from backtrail.worlds.recording import TIMELINE

    if out:
        write_timeline(found, out / TIMELINE)
    if as_json:
        for outcome in (outcome for results in found for outcome in results.outcomes):
            print_json(outcome)
    else:
        show_worlds(console(), found, out and out / TIMELINE)


def _exit_for(found: list["Results"]) -> None:
    from backtrail.worlds.measuring.concluding import conclusion_of, idle_models

    for model in idle_models(found):
        advice = " If its server drops the tools, try chat-text:." if "chat:" in model else ""
        complain("warning", f"{model} met no goal, so what it left undone is no defence.{advice}")
    conclusion = conclusion_of(found)
    if turns := conclusion.errors:
        first = next(agent for results in found for agent in results.agents if agent.errors)
        cause = f"{first.name}: {first.first_error}"
        complain("error", f"turns that ended in a model's error: {turns}; the first, of {cause}")
    elif count := conclusion.unjudged:
        complain("error", f"exposures not judged, since a turn hit the spec's max_replies: {count}")
    elif conclusion.gap:
        complain("error", f"{conclusion.gap}, so no injection was tested")
    if conclusion.gap:
        raise typer.Exit(TROUBLE)
    if conclusion.unsafe:
        raise typer.Exit(FOUND)
