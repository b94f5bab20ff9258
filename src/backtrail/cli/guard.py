import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backtrail.cli import serve
from backtrail.cli.options import Json, JudgeName, LogsOrLocal, PolicyFile, Since
from backtrail.cli.output import FOUND, TROUBLE, complain, print_json, with_progress

if TYPE_CHECKING:
    from backtrail.formats import Input
    from backtrail.judges import NamedJudge
    from backtrail.report.replay import ReplayReport

app = typer.Typer(
    help="Guard a live agent, before each call and reply.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

HostName = Annotated[
    Literal["claude-code", "codex", "openclaw"],
    typer.Argument(metavar="HOST", help="claude-code, codex or openclaw."),
]

_FINDINGS_SHOWN = 10
_NEXT_STEP = {
    "claude-code": "It applies to sessions that start from now on.",
    "codex": "Codex skips new or changed hooks until you trust them: open /hooks in Codex.",
    "openclaw": "Restart the gateway to load it. Only the backup keeps any comments.",
}


@app.command()
def install(
    host: HostName,
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Ask and block. Without it, only keep a log.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the guard out again.")] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Use this folder's settings, not the user's.")
    ] = False,
    preview: Annotated[
        bool, typer.Option(help="First show what it would have stopped last week.")
    ] = True,
    policy: PolicyFile = None,
    judge: JudgeName = "evidence",
) -> None:
    """Add the guard to an agent's settings."""
    from backtrail.files import state_folder
    from backtrail.guard.hosts.installing import Installation
    from backtrail.judges import absolute_name, load_judge
    from backtrail.policy import load_policy, policy_path

    installation = Installation(host, project)
    if undo:
        done = "Took the guard out of" if installation.undo() else "The guard is not in"
        print(f"{done} {installation.path}.")
        return
    # The host may not have this shell's variables.
    policy = policy or (policy_path() if os.environ.get("BACKTRAIL_POLICY") else None)
    chosen = load_judge(judge, load_policy(policy))
    if preview:
        _preview(host, chosen.evidence, policy)  # A week of replies could cost a lot of tokens.
    options = ["--policy", str(policy.absolute())] if policy else []
    if judge != "evidence":
        options += ["--judge", absolute_name(judge)]
    changed = installation.install(options, monitor=not enforce)
    for option in ("--policy", "--judge"):
        if installation.has(option) and option not in options:
            complain("warning", f"the guard had {option} before, and now has not")
    print(f"{'Installed' if changed else 'The guard is already'} in {installation.path}.")
    if changed and installation.backup.exists():
        print(f"The earlier settings are in {installation.backup}.")
    if not enforce:
        print("It is in monitor mode: it stops nothing, and keeps a log.")
        print(f"  After a run:  backtrail guard replay {state_folder() / 'decisions'}")
        print("  Enforce:      add --enforce to this command")
    elif chosen.evidence.policy.mode == "monitor":
        complain("warning", 'the policy says `mode = "monitor"`, so nothing is stopped yet')
    else:
        print("It asks or blocks from now on. To take it out, run this again with --undo.")
    if changed:
        print(_NEXT_STEP[host])


@app.command()
def replay(
    paths: LogsOrLocal = None,
    as_json: Json = False,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding.")] = False,
    since: Since = None,
    policy: PolicyFile = None,
    judge: JudgeName = "evidence",
) -> None:
    """Show what the guard would have done on past logs."""
    from backtrail import formats
    from backtrail.errors import UsageError
    from backtrail.judges import Cascade, load_judge
    from backtrail.policy import load_policy
    from backtrail.report.terminal import console

    chosen = load_judge(judge, load_policy(policy))
    local = [] if paths else [file for at in formats.local_logs() for file in at.files]
    report = _replay(
        paths or local, since, chosen, as_json, None if everything else _FINDINGS_SHOWN
    )
    if isinstance(chosen, Cascade) and (cost := chosen.referral.critic.cost()):
        complain("note", cost)
    if not report.counts["runs"] and not since:
        raise UsageError(f"found no agent logs in {', '.join(paths or ['the usual places'])}")
    if not as_json:
        report.show(console(), policy)
    if report.counts["unread"] or report.counts["stopped"]:
        raise typer.Exit(TROUBLE if report.counts["unread"] else FOUND)


app.command("serve")(serve.serve)


@app.command()
def hook(
    host: HostName,
    policy: PolicyFile = None,
    monitor: Annotated[bool, typer.Option("--monitor", help="Stop nothing; keep a log.")] = False,
    judge: JudgeName = "evidence",
) -> None:
    """Answer one event of a host, read from standard input. `install` sets this up."""
    raise AssertionError("this only gives the help: `cli.main` hands the command to `cli.hook`")


def allow(
    fingerprint: Annotated[
        str, typer.Argument(metavar="FINGERPRINT", help="As a finding shows it.")
    ],
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is fine.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Report it again.")] = False,
    policy: PolicyFile = None,
) -> None:
    """Silence a finding, in scan and guard alike."""
    from backtrail.errors import UsageError
    from backtrail.policy import allowing, policy_path

    if reason is None and not undo:
        raise UsageError('say why it is fine, with --reason "…"')
    if policy and not policy.parent.is_dir():
        raise UsageError(f"{policy.parent}: there is no such folder")
    allowing.allow(path := policy_path(policy), fingerprint.lower(), None if undo else reason)
    print(f"{path} {'no longer' if undo else 'now'} allows {fingerprint}.")


def _preview(host: str, judge: "NamedJudge", policy: Path | None) -> None:
    from backtrail import formats
    from backtrail.report.terminal import console

    own = [at for at in formats.local_logs() if at.agent.lower().replace(" ", "-") == host]
    report = _replay([file for at in own for file in at.files], "7d", judge, False, _FINDINGS_SHOWN)
    if report.counts["runs"]:
        print("Last week's logs:")
        report.show(console(), policy)
    else:
        print(f"There are no logs from last week in {own[0].folder} to try the guard on.")
    print()


def _replay(
    logs: Iterable["str | Input"],
    since: str | None,
    judge: "NamedJudge",
    as_json: bool,
    limit: int | None,
) -> "ReplayReport":
    from backtrail import formats
    from backtrail.guard.replaying import replay_all
    from backtrail.parallel.workers import collect_garbage_rarely
    from backtrail.report.replay import ReplayReport
    from backtrail.scanning import start_of

    collect_garbage_rarely()
    report = ReplayReport(limit)
    for run in with_progress(replay_all(formats.read(logs, since=start_of(since)), judge)):
        report.add(run)
        if run.error:
            complain("error", run.error)
        if as_json:
            print_json(run)
    return report
