"""The events of one check. A reply may also be put to a judge that reads the whole run."""

from backtrail.errors import UsageError
from backtrail.guard.decision import cause_of
from backtrail.guard.events import Check, Fault
from backtrail.guard.watching.watch import Watch
from backtrail.judges import NamedJudge
from backtrail.trajectory import Step


def events_of_check(
    watch: Watch, judge: NamedJudge, step: Step, attended: bool, *, live: bool = True
) -> list[Fault | Check]:
    """The opinion is part of the event, so that rebuilding a run never asks a model again.

    A live guard answers every failure under its policy. Elsewhere, a broken set-up is raised.
    """
    if step.kind != "reply" or judge is judge.evidence:
        return [Check(step, attended)]
    try:
        return [Check(step, attended, judge.judge(watch.unsettled(step)).opinion)]
    except Exception as error:
        if isinstance(error, UsageError) and not live:
            raise
        return [Fault(f"its judge failed: {cause_of(error)}"), Check(step, attended)]
