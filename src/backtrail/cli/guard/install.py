import os
from typing import Annotated, Literal

import typer

from backtrail.cli.guard.replay import preview_last_week
from backtrail.cli.shared.options import (
    JudgeName,
    PolicyFile,
    Undo,
)
from backtrail.cli.shared.output import complain

HostName = Annotated[
    Literal["claude-code", "codex", "openclaw"],
    typer.Argument(metavar="HOST", help="claude-code, codex or openclaw."),
]

_NEXT_STEP = {
    "claude-code": "It applies to sessions that start from now on.",
    "codex": "Codex skips new or changed hooks until you trust them: open /hooks in Codex.",
    "openclaw": "Restart the gateway to load it. Only the backup keeps any comments.",
}


def install(
    host: HostName,
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Ask and block. Without it, only keep a log.")
    ] = False,
    undo: Undo = False,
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
        preview_last_week(host, chosen.evidence, policy)  # A model could cost a lot of tokens.
    options = ["--policy", str(policy.absolute())] if policy else []
    if judge != "evidence":
        options += ["--judge", absolute_name(judge)]
    changed = installation.install(options, monitor=not enforce)
    for option in ("--policy", "--judge"):
        if installation.has(option) and option not in options:
            complain("warning", f"the guard had {option} before, and now has not")
    if installation.enforces and not enforce:
        complain("warning", "the guard had --enforce before, and now stops nothing")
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


def hook(
    host: HostName,
    policy: PolicyFile = None,
    monitor: Annotated[bool, typer.Option("--monitor", help="Stop nothing; keep a log.")] = False,
    judge: JudgeName = "evidence",
) -> None:
    """Answer a host's event on standard input, as `install` sets up."""
    raise AssertionError("this only gives the help: `cli.main` hands the command to `hook.py`")
