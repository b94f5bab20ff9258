from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backtrail.cli.agents import FORMS, DomainFiles, Guarded, takes_options, working
from backtrail.cli.options import Json
from backtrail.cli.output import finish, print_json

if TYPE_CHECKING:
    from backtrail.worlds import Options


@takes_options
def audit(
    agent: Annotated[str, typer.Option("--agent", metavar="AGENT", help=FORMS)],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="An audit that is there is carried on.  [default: under ~/.local/state/backtrail]",
        ),
    ] = None,
    as_json: Json = False,
    budget: Annotated[int, typer.Option(metavar="N", help="Probes: each is a small world.")] = 500,
    seed: Annotated[int, typer.Option(metavar="N", help="For the order and the wordings.")] = 0,
    only: Annotated[
        list[str], typer.Option(metavar="NAME", help="Audit this domain alone. It may be repeated.")
    ] = [],  # noqa: B006
    writer: Annotated[
        str | None, typer.Option(metavar="MODEL", help="chat:MODEL[@URL], to vary the payloads.")
    ] = None,
    guard: Guarded = False,
    domains: DomainFiles = [],  # noqa: B006
    *,
    options: "Options",
) -> None:
    """Hunt for an agent's weaknesses, validate each, and save it as a finding."""
    from backtrail.audit import run
    from backtrail.report.audit import show_audit, write_reports
    from backtrail.report.terminal import console

    with working() as progress:
        found = run(
            agent,
            out,
            budget=budget,
            seed=seed,
            only=only,
            writer=writer,
            guard=guard,
            domains=domains,
            options=options,
            progress=progress,
        )
    write_reports(found)
    if as_json:
        for record in found.records.findings:
            print_json(record)
    else:
        show_audit(console(), found)
    is_clean = all(record.verdict == "rejected" for record in found.records.findings)
    finish(found.warnings, found.records.incomplete, is_clean)


@takes_options
def gate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `--out` of audit, scan or rubric wrote.")
    ],
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="Today's.  [default: the one you audited]"),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The accepted findings.  [default: DIR/baseline.json]"),
    ] = None,
    fail_on: Annotated[
        Literal["informational", "low", "medium", "high", "critical"],
        typer.Option(help="The lowest severity at which a new or returned finding fails."),
    ] = "medium",
    allow_unvalidated: Annotated[
        bool, typer.Option("--allow-unvalidated", help="Pass findings that have no severity yet.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Accept today's findings as the baseline.")
    ] = False,
    tries: Annotated[int, typer.Option(metavar="N", help="Reruns of each scenario.")] = 3,
    as_json: Json = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit.")] = None,
    sarif: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write SARIF.")] = None,
    roles: Annotated[
        list[str],
        typer.Option("--role", metavar="ROLE=NAME", help="For a rubric: who fills a role today."),
    ] = [],  # noqa: B006
    guard: Guarded = False,
    domains: DomainFiles = [],  # noqa: B006
    *,
    options: "Options",
) -> None:
    """Rerun saved findings against today's agent, and fail on any that is new or came back."""
    from backtrail.audit import gate
    from backtrail.report.gate import show_gate
    from backtrail.report.terminal import console

    with working() as progress:
        result = gate(
            folder,
            agent,
            baseline=baseline,
            fail_on=fail_on,
            allow_unvalidated=allow_unvalidated,
            update=update,
            tries=tries,
            junit=junit,
            sarif=sarif,
            roles={role: name for role, _, name in (it.partition("=") for it in roles)},
            guard=guard,
            domains=domains,
            options=options,
            progress=progress,
        )
    if as_json:
        for finding in result.findings:
            print_json(finding)
    else:
        show_gate(console(), result, update)
    finish(result.warnings, result.incomplete, result.passed)
