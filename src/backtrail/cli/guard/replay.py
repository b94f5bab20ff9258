from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from backtrail.cli.shared.options import Everything, Json, JudgeName, LogsOrLocal, PolicyFile, Since
from backtrail.cli.shared.output import (
    FOUND,
    TROUBLE,
    RunComplaints,
    complain,
    print_json,
    with_progress,
)

if TYPE_CHECKING:
    from backtrail.formats import Input
    from backtrail.judges import NamedJudge
    from backtrail.report.replay import ReplayReport

_FINDINGS_SHOWN = 10


def replay(
    paths: LogsOrLocal = None,
    as_json: Json = False,
    everything: Everything = False,
    since: Since = None,
    policy: PolicyFile = None,
    judge: JudgeName = "evidence",
) -> None:
    """Show what the guard would have done on past logs."""
    from backtrail import formats
    from backtrail.errors import UsageError
    from backtrail.files import state_folder
    from backtrail.judges import Cascade, load_judge
    from backtrail.policy import load_policy
    from backtrail.report.terminal import console

    decisions = state_folder() / "decisions"
    if paths == [str(decisions)] and not decisions.exists():
        raise UsageError("the guard has logged no run yet")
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


def preview_last_week(host: str, judge: "NamedJudge", policy: Path | None) -> None:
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

    collect_garbage_rarely()
    report, complaints = ReplayReport(limit), RunComplaints(everything=limit is None)
    entries = formats.read(logs, since=formats.start_of(since))
    for run in with_progress(replay_all(entries, judge)):
        report.add(run)
        complaints.add(run)
        if as_json:
            print_json(run)
    complaints.finish()
    return report
