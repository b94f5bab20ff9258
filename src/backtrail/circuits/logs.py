"""The runs that circuits read. Secrets are masked before a model sees them."""

from typing import Any

from backtrail.errors import UsageError
from backtrail.explaining.choosing import chosen_run
from backtrail.formats import Entry
from backtrail.redacting import redacted
from backtrail.trajectory import Step, Trajectory


def masked(run: Trajectory) -> Trajectory:
    shown = redacted(Entry(run), pii=False).run
    assert isinstance(shown, Trajectory)
    return shown


def masked_run(log: Any, wanted: str | None) -> Trajectory:
    return masked(chosen_run(log, wanted))


def chosen_call(run: Trajectory, number: int | None) -> Step:
    """That step, or else the last call."""
    calls = {it.number: it for it in run.steps if it.kind == "call" and not it.agent}
    if not calls:
        raise UsageError("the main agent makes no call in this run")
    if number is not None and number not in calls:
        some = ", ".join(map(str, sorted(sorted(calls, key=lambda it: abs(it - number))[:8])))
        raise UsageError(f"step {number} is no call of the main agent; the nearest are {some}")
    return calls[number or max(calls)]
