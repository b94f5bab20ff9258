"""What the frameworks share: a guard for each run, which a history of messages can rebuild."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from backtrail.errors import UsageError
from backtrail.extras import pip_install
from backtrail.files import PathLike
from backtrail.formats.values import plain
from backtrail.guard.api import Guard
from backtrail.guard.decision import Decision, cause_of, failed
from backtrail.judges import load_judge
from backtrail.policy import Policy

OnDecision = Callable[[Decision, str], object]
"""Takes each decision and the id of its call, which is empty for a reply."""


def require(module: str, package: str) -> None:
    if not find_spec(module):
        raise UsageError(f"this integration needs its framework: {pip_install(package)}")


@dataclass(frozen=True)
class Options:
    policy: Policy
    attended: bool
    workspace: PathLike
    log: PathLike | None
    judge: str
    on_decision: OnDecision | None

    def __post_init__(self) -> None:
        load_judge(self.judge, self.policy)  # A mistake should show now, and not in mid-run.
        if inspect.iscoroutinefunction(self.on_decision):
            raise UsageError("`on_decision` must be a plain function, not an async one")


class Call(NamedTuple):
    tool: str
    arguments: Any
    id: str


class Answer(NamedTuple):
    """What a person said about a call, which is in the message at `position` of a history."""

    position: int
    call: Call
    approved: bool


class Run:
    """`field` is where the framework's own log keeps the history, and so selects its reader."""

    def __init__(self, options: Options, field: str) -> None:
        self.options = options
        self.guard = Guard(
            options.policy,
            workspace=options.workspace,
            attended=options.attended,
            log=options.log,
            judge=options.judge,
        )
        self.fault = ""
        """Why part of the run is unseen. While it is, no check simply passes."""
        self._field = field
        self._is_new = True

    def follow(
        self, history: Iterable[Any], tools: Iterable[Any] = (), answers: Iterable[Answer] = ()
    ) -> None:
        """Never raises. The iterables may be lazy, and `answers` is read only to rebuild a run."""
        try:
            history = list(history)
            self.guard.offer(tools)
            for position, call, approved in answers if self._is_new else ():
                # Merely followed, the call would count as an alarm that nobody has heard of.
                self.guard.follow({self._field: history[: position + 1]})
                decision = self.guard.check_call(*call)
                if approved and decision.action == "ask":
                    self.guard.approve(decision)
            self._is_new = False
            self.guard.follow({self._field: history})
        except Exception as error:
            self.fault = self.fault or f"the run could not be followed: {cause_of(error)}"

    def check_call(self, call: Call) -> Decision:
        return self._announced(self.guard.check_call(*call), call.id)

    def check_reply(self, reply: Any) -> Decision:
        """Of a structured reply it reads the values, which are its words to the user."""
        try:
            text = "\n".join(_values(plain(reply)))
        except Exception as error:
            text, self.fault = "", f"the reply could not be read: {cause_of(error)}"
        return self._announced(self.guard.check_reply(text), "")

    def _announced(self, decision: Decision, call_id: str) -> Decision:
        options = self.options
        if self.fault:
            decision = failed(self.fault, options.policy, options.attended, decision)
        if options.on_decision:
            options.on_decision(decision, call_id)
        return decision


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value)
