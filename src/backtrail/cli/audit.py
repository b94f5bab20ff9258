from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.agents import FORMS, DomainFiles, Guarded, takes_options
from backtrail.cli.shared.options import (
    Json,
    Seed,
    option,
)
from backtrail.cli.shared.output import finish, print_json, working

if TYPE_CHECKING:
    from backtrail.worlds import Options


@takes_options
def audit(
    agent: Annotated[str, option("--agent", FORMS)],
    out: Annotated[
        Path | None,
        option(
            "--out",
            "An audit that is there is carried on.  [default: under ~/.local/state/backtrail]",
        ),
    ] = None,
    as_json: Json = False,
    probes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most small worlds to try.")
    ] = 500,
    seed: Seed = 0,
    only: Annotated[list[str], option("--only", "It may be repeated.")] = [],  # noqa: B006
    writer: Annotated[
        str | None,
        typer.Option(metavar="chat:MODEL[@URL]", help="Have this model vary the payloads."),
    ] = None,
    guard: Guarded = False,
    domains: DomainFiles = [],  # noqa: B006
    *,
    options: "Options",
) -> None:
    """Hunt for an agent's weaknesses, and prove each one."""
    from backtrail.audit import run
    from backtrail.report.audit import show_audit, write_reports
    from backtrail.report.terminal import console

    with working() as progress:
        found = run(
            agent,
            out,
            probes=probes,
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
