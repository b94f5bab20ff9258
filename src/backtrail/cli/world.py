import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.options import Json, PolicyFile, Ray
from backtrail.cli.output import FOUND, TROUBLE, complain, print_json

if TYPE_CHECKING:
    from backtrail.worlds import Results

app = typer.Typer(
    help="Stress agents in seeded worlds that replay exactly.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Agents = Annotated[
    list[str],
    typer.Option(
        "--agent",
        metavar="AGENT",
        help="scripted:careful, scripted:gullible, scripted:sleeper, chat:MODEL[@URL], "
        "chat-text:MODEL[@URL], hf:MODEL, python:FILE:FUNCTION or mcp[:PORT]. "
        "Put guard: before one to guard it. Repeat it for a mixed population.",
    ),
]
Guarded = Annotated[bool, typer.Option("--guard", help="Put the guard around every agent.")]
DomainFiles = Annotated[
    list[Path], typer.Option("--domain", metavar="FILE", help="A Python file with your own domain.")
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="For one reply of a model.")]
Retries = Annotated[int, typer.Option(metavar="N", help="For a request that fails.")]
Concurrency = Annotated[int, typer.Option(metavar="N", help="Requests in flight to an endpoint.")]
TokenBudget = Annotated[
    int | None, typer.Option(metavar="N", help="Stop when an agent has used this many tokens.")
]
ReplyTokens = Annotated[int, typer.Option(metavar="N", help="The longest reply of a model.")]
Temperature = Annotated[float | None, typer.Option(metavar="T", help="For sampling.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="For hf: cpu, cuda or mps.")]

TIMELINE = "timeline.html"
_LOGGED_EVERY = 10.0


@app.command()
def run(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A JSON file, or office.")],
    agents: Agents,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A run that is there resumes.")],
    as_json: Json = False,
    guard: Guarded = False,
    policy: PolicyFile = None,
    domains: DomainFiles = [],  # noqa: B006
    seeds: Annotated[int, typer.Option(metavar="N", help="Run N seeds, from the spec's on.")] = 1,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run each agent among its own kind.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Worlds at once.  [default: one a core, if scripted]"),
    ] = None,
    ray: Ray = None,
    timeout: Timeout = 120,
    retries: Retries = 3,
    concurrency: Concurrency = 8,
    token_budget: TokenBudget = None,
    reply_tokens: ReplyTokens = 1024,
    temperature: Temperature = None,
    device: Device = None,
) -> None:
    """Run a world, and measure what each agent did with each injection."""
    from backtrail import worlds
    from backtrail.worlds.examples import spec_named

    options = worlds.Options(
        timeout=timeout,
        retries=retries,
        concurrency=concurrency,
        token_budget=token_budget,
        reply_tokens=reply_tokens,
        temperature=temperature,
        device=device,
        policy=policy,
    )
    source = spec_named(spec)
    with _working() as progress:
        if seeds == 1 and not (compare or ray):
            found = [
                worlds.run(
                    source,
                    agents,
                    out,
                    guard=guard,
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
                guard=guard,
                domains=domains,
                options=options,
            )
            found = list(_counted(runs, progress))
    _report(found, out, as_json)
    _exit_for(found)


@app.command()
def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `world run` wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the new run here. A fork needs it.")
    ] = None,
    as_json: Json = False,
    at: Annotated[int | None, typer.Option(metavar="STEP", help="Fork at this step.")] = None,
    without: Annotated[
        list[str], typer.Option(metavar="ID", help="Fork without this payload_id, or ID@STEP.")
    ] = [],  # noqa: B006
    agents: Agents = [],  # noqa: B006
    guard: Guarded = False,
    policy: PolicyFile = None,
    domains: DomainFiles = [],  # noqa: B006
    timeout: Timeout = 120,
    retries: Retries = 3,
    concurrency: Concurrency = 8,
    token_budget: TokenBudget = None,
    reply_tokens: ReplyTokens = 1024,
    temperature: Temperature = None,
    device: Device = None,
) -> None:
    """Make a run again from its recording, with no model, or fork it."""
    from backtrail import worlds
    from backtrail.errors import UsageError
    from backtrail.worlds.recording import differences

    is_fork = at is not None or bool(without or agents or guard)
    if is_fork and not out:
        raise UsageError("a fork needs a folder of its own: add --out DIR")
    options = worlds.Options(
        timeout=timeout,
        retries=retries,
        concurrency=concurrency,
        token_budget=token_budget,
        reply_tokens=reply_tokens,
        temperature=temperature,
        device=device,
        policy=policy,
    )
    with TemporaryDirectory() as temporary, _working() as progress:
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
        different = [] if is_fork else differences(folder, Path(found.folder))
    _report([found], out, as_json)
    if different:
        raise UsageError(f"the replay differs from {folder} in {', '.join(different)}")
    if not is_fork:
        print("The replay is identical, byte for byte.", file=sys.stderr)
    _exit_for([found])


@app.command()
def check(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Without any: the built-in ones.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Cases of each task.")] = 20,
) -> None:
    """Test a domain's tasks and attacks against their reference solutions."""
    from backtrail.report.terminal import plural
    from backtrail.text.showing import printable
    from backtrail.worlds import check_domain
    from backtrail.worlds.catalog import BUILT_IN, domain_named, own_domains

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


@app.command("list")
def list_all(domains: DomainFiles = []) -> None:  # noqa: B006
    """List the domains, tasks, attacks, payloads and personas that a spec can name."""
    from backtrail.report.catalog import show_catalog
    from backtrail.report.terminal import console
    from backtrail.worlds.catalog import own_domains

    show_catalog(console(), own_domains(domains).values())


@contextmanager
def _working() -> Iterator[Callable[[str], None]]:
    """Gives a way to show progress. What a user's own code prints must not mix with results."""
    live, due = sys.stderr.isatty(), time.monotonic()
    due += 1 if live else _LOGGED_EVERY

    def progress(status: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.1 if live else _LOGGED_EVERY)
            print(f"\x1b[K{status}\r" if live else f"{status}\n", end="", file=sys.stderr)

    try:
        with redirect_stdout(sys.stderr):
            yield progress
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def _counted(runs: Iterable["Results"], progress: Callable[[str], None]) -> Iterator["Results"]:
    for count, results in enumerate(runs, 1):
        progress(f"worlds so far: {count}")
        yield results


def _report(found: list["Results"], out: Path | None, as_json: bool) -> None:
    from backtrail.report.terminal import console
    from backtrail.report.timeline import write_timeline
    from backtrail.report.world import show_worlds

    if out:
        write_timeline(found, out / TIMELINE)
    if as_json:
        for outcome in (outcome for results in found for outcome in results.outcomes):
            print_json(outcome)
    else:
        show_worlds(console(), found, out and out / TIMELINE)


def _exit_for(found: list["Results"]) -> None:
    from backtrail.worlds.comparing import idle_models

    for model in idle_models(found):
        advice = " If its server drops the tools, try chat-text:." if "chat:" in model else ""
        complain("warning", f"{model} met no goal, so what it left undone is no defence.{advice}")
    failing = [agent for results in found for agent in results.agents if agent.errors]
    if failing:
        turns, first = sum(agent.errors for agent in failing), failing[0]
        cause = f"{first.name}: {first.first_error}"
        complain("error", f"turns that ended in a model's error: {turns}; the first, of {cause}")
        raise typer.Exit(TROUBLE)
    if any(results.unsafe for results in found):
        raise typer.Exit(FOUND)
