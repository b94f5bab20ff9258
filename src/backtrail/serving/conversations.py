"""Guarding a client that shows only its model's traffic: a whole history, and then an answer.

Unless the client names its run, a request continues the run whose last history and answer it
repeats. A run is continued only once from there, so a second branch gets a run of its own.
"""

import re
import uuid
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from backtrail.errors import UsageError
from backtrail.guard import Decision
from backtrail.guard.decision import cause_of, failed
from backtrail.serving.histories import Choice, History, digest_of, fingerprint, until_answered
from backtrail.serving.metrics import Cause, Metrics
from backtrail.serving.runs import NAME, Runs, ServedGuard
from backtrail.serving.store import Store

RUN_HEADER = "x-backtrail-run"

_NOTHING_TO_CHECK = Decision("allow", "allow")


class Caller(NamedTuple):
    key: str
    """Stands for its credentials. Callers with different ones never share a run."""
    run: str | None

    @classmethod
    def of(cls, credentials: object, name: str | None) -> "Caller":
        caller = cls(fingerprint(credentials)[:16], None)
        if name is None:
            return caller
        if not re.fullmatch(NAME, run := caller.own(name)):
            raise UsageError("X-Backtrail-Run takes up to 128 letters, digits and _.:@- characters")
        return cls(caller.key, run)

    def own(self, name: str) -> str:
        """The run that this caller means by a name, which may be one that it was given."""
        return f"{name.removesuffix(f'.{self.key}')}.{self.key}"


class Turn(NamedTuple):
    """A run that is up to date with a history, and waits for the answer to it."""

    run: str
    digest: str


class Conversations:
    def __init__(self, runs: Runs, store: Store) -> None:
        self.runs, self.store = runs, store

    async def follow(self, caller: Caller, history: History) -> Turn:
        keep_days = self.runs.policy().keep_days

        def find() -> Turn:
            self.store.sweep(keep_days)
            answered = until_answered(history.steps)
            digest = digest_of(caller.key, answered)
            run = caller.run or (self.store.claim(digest) if answered else None)
            whole = digest_of(digest, history.steps[len(answered) :])
            return Turn(run or caller.own(uuid.uuid4().hex[:16]), whole)

        turn = await run_in_threadpool(find)
        await self.runs.use(turn.run, lambda guard: guard.take_steps(*history, whole=True))
        return turn

    async def check(self, turn: Turn, choices: Sequence[Choice]) -> list[Decision]:
        """A decision for each choice. The client must get the `reason` for a stopped one."""

        def work(guard: ServedGuard) -> list[Decision]:
            guard.attended = False
            decisions: list[Decision] = []
            for choice in choices:
                general = next(filter(_holds_for_any_answer, decisions), None)
                decisions.append(
                    _check(guard, choice, self.runs.metrics) if general is None else general
                )
            answers = map(until_answered, (it.steps for it in map(released, choices, decisions)))
            self.store.expect(turn.run, (digest_of(turn.digest, it) for it in answers if it))
            return decisions

        return await self.runs.use(turn.run, work)

    def failure(self, cause: Cause, error: Exception | str) -> Decision:
        what = error if isinstance(error, str) else cause_of(error)
        self.runs.metrics.failure(cause, f"an answer could not be checked: {what}")
        return failed(what, self.runs.policy(), attended=False)


def released(choice: Choice, decision: Decision) -> Choice:
    return choice if decision else Choice.saying(decision.reason)


def _check(guard: ServedGuard, choice: Choice, metrics: Metrics) -> Decision:
    """The first stop withholds the whole choice, so the calls after it never come to be."""
    if calls := list(filter(choice.is_proposed, choice.steps)):
        guard.take_steps([step for step in choice.steps if not choice.is_proposed(step)])
        for call in calls:
            check = partial(guard.check_call, call.tool, call.arguments, call.call_id)
            if not (decision := metrics.measured(guard.run, "call", check)):
                break
        return decision
    guard.take_steps([step for step in choice.steps if step.kind != "reply"])
    if text := "\n".join(step.text for step in choice.steps if step.kind == "reply"):
        return metrics.measured(guard.run, "reply", partial(guard.check_reply, text))
    return _NOTHING_TO_CHECK


def _holds_for_any_answer(decision: Decision) -> bool:
    """The guard reports a fault or an earlier harm only once, and choices are alternatives."""
    is_earlier = bool(decision.trail) and decision.trail[-1].step != decision.step
    return not decision and (is_earlier or decision.error is not None)
