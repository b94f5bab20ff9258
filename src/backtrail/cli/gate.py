from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backtrail.cli.shared.agents import DomainFiles, Guarded, takes_options
from backtrail.cli.shared.options import (
    Everything,
    Json,
    option,
)
from backtrail.cli.shared.output import finish, print_json, working

if TYPE_CHECKING:
    from backtrail.worlds import Options


@takes_options
def gate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `--out` of audit, scan or rubric wrote.")
    ],
    agent: Annotated[str | None, option("--agent", "[default: the one you audited]")] = None,
    baseline: Annotated[Path | None, option("--baseline", "[default: DIR/baseline.json]")] = None,
    fail_on: Annotated[
        Literal["informational", "low", "medium", "high", "critical"],
        typer.Option(
            metavar="SEVERITY",
            help="The lowest at which a new or returned finding fails: informational, low, medium, "
            "high or critical.",
        ),
    ] = "medium",
    allow_unvalidated: Annotated[
        bool, typer.Option("--allow-unvalidated", help="Pass findings that have no severity yet.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Accept today's findings as the baseline.")
    ] = False,
    tries: Annotated[int, option("--tries")] = 3,
    as_json: Json = False,
    everything: Everything = False,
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
    """Fail CI on a finding that is new or came back.

    An audit's findings are rerun against today's agent. `--update` accepts them as the baseline.
    """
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
        show_gate(console(), result, update, everything)
    finish(result.warnings, result.incomplete, result.passed)
