"""What the guard would have done on finished runs. Each decision sees only the steps before."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from types import EllipsisType

from msgspec import Struct

from backtrail import formats
from backtrail.files import Paths, listed
from backtrail.guard.checking import events_of_check
from backtrail.guard.decision import Decision
from backtrail.guard.events import Observe, Offer
from backtrail.guard.watching.steps import steps_of
from backtrail.guard.watching.watch import Watch
from backtrail.judges import NamedJudge, load_judge
from backtrail.policy import PolicySource, load_policy
from backtrail.privacy import Masker
from backtrail.trajectory import Trajectory


class Replay(Struct, frozen=True):
    id: str
    source: str
    stopped: bool
    """It would have asked, or blocked a call or the reply."""
    calls: int
    calls_allowed: int
    """Before the first stop."""
    stops: tuple[Decision, ...] = ()
    """Each is taken as approved, since the run did go on."""
    error: str | None = None
    warnings: tuple[str, ...] = ()
    """From reading the log."""


def replay(
    logs: Paths | EllipsisType = ...,
    *,
    policy: PolicySource = None,
    judge: str = "evidence",
    since: str | timedelta | datetime | None = None,
) -> list[Replay]:
    """Replay the runs in files and folders, as if the policy were enforced.

    Without `logs`, it replays those of the agents on this computer.
    """
    paths = [f for at in formats.local_logs() for f in at.files] if logs is ... else listed(logs)
    entries = formats.read(paths, since=formats.start_of(since))
    return list(replay_all(entries, load_judge(judge, load_policy(policy))))


def replay_all(
    entries: Iterable[formats.Entry | formats.Skipped], judge: NamedJudge
) -> Iterator[Replay]:
    masker = Masker()
    for run in (entry.run for entry in entries if isinstance(entry, formats.Entry)):
        if isinstance(run, Trajectory):
            yield replay_run(run, judge)
        else:
            names = map(masker.mask_name, (run.id, run.source))
            yield Replay(next(names), next(names), True, 0, 0, error=masker.mask(run.reason))


def replay_run(run: Trajectory, judge: NamedJudge) -> Replay:
    watch, final = Watch(judge.evidence, run.workspace), _final_replies(run)
    watch.apply(Offer(run.tools))
    stops: list[Decision] = []
    calls = allowed = 0
    for number, step in enumerate(steps_of(run, lambda call: str(call.number)), 1):
        if step.kind == "call" or number in final:
            events = events_of_check(watch, judge, step, attended=True, live=False)
            *_, decision = map(watch.apply, events)
        else:
            decision = watch.apply(Observe(step))
        if decision is not None and decision.would != "allow":
            stops.append(decision)
            if approval := watch.decider.approval(decision.step):
                watch.apply(approval)
        if step.kind == "call" and not step.copied:
            calls, allowed = calls + 1, allowed + (not stops)
    error = next((stop.error for stop in stops if stop.error), None)
    if run.incomplete:
        error = watch.masker.mask(run.incomplete)
    name, source = map(watch.masker.mask_name, (run.id, run.source))
    stopped, warnings = bool(stops or error), tuple(map(watch.masker.mask, run.warnings))
    return Replay(name, source, stopped, calls, allowed, tuple(stops), error, warnings)


def _final_replies(run: Trajectory) -> set[int]:
    """Those that end a turn. No host asks about what an agent says between its calls."""
    final, ends_turn = set(), True
    for step in reversed(run.steps):
        if step.kind == "reply" and ends_turn and not step.agent:
            final.add(step.number)
        if step.kind in ("user", "reply", "call") and not step.agent:
            ends_turn = step.kind == "user"
    return final
