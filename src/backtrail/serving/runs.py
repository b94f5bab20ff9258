"""The runs in memory. Each has a journal too, so one that is dropped is only slower next time."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool

from backtrail.guard import Guard
from backtrail.guard.keeping.state import RunFiles
from backtrail.policy import Policy
from backtrail.serving.metrics import Metrics
from backtrail.serving.policies import LivePolicy
from backtrail.serving.settings import Settings
from backtrail.trajectory import Step, Tool

Result = TypeVar("Result")

NAME = r"[A-Za-z0-9][A-Za-z0-9_.:@-]{0,144}"
# They share one interpreter, so more would add no speed. A few keep a huge run from blocking all.
_THREADS = 4


class ServedGuard(Guard):
    """With what the server needs besides the public methods."""

    @property
    def missed(self) -> str:
        return self._missed

    @missed.setter
    def missed(self, cause: str) -> None:
        self._missed = cause

    def take_steps(
        self, steps: list[Step], tools: tuple[Tool, ...] = (), *, whole: bool = False
    ) -> None:
        """`observe` for steps that are read already or, if they are the `whole` run, `follow`."""
        self._take(tools, lambda watch: watch.seen.new_in_history(steps) if whole else steps)


class _Live(NamedTuple):
    guard: ServedGuard
    policy: Policy


class Runs:
    """Only the event loop touches this, so it needs no lock of its own."""

    def __init__(
        self, settings: Settings, policy: LivePolicy, state: Path, metrics: Metrics
    ) -> None:
        self.policy, self.metrics = policy, metrics
        self._settings, self._state = settings, state
        self._idle: OrderedDict[str, _Live] = OrderedDict()
        """Least recently used first. A run in use is not here, and so cannot be dropped."""
        self._busy = 0
        self._missed: dict[str, str] = {}
        """What a journal could not take is the one thing that it cannot give back."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._threads = asyncio.Semaphore(min(_THREADS, settings.max_runs))
        metrics.live_runs.set_function(lambda: len(self._idle) + self._busy)

    def exists(self, run: str) -> bool:
        return RunFiles.of(self._state, run).journal.exists()

    async def use(
        self, run: str, work: Callable[[ServedGuard], Result], workspace: str = ""
    ) -> Result:
        """Do `work` in a thread, with the run's guard to itself."""
        async with self._turns.setdefault(run, asyncio.Lock()), self._threads:
            policy, live = self.policy(), self._idle.pop(run, None)
            self._busy += 1
            while len(self._idle) + self._busy > self._settings.max_runs:
                self._idle.popitem(last=False)

            def in_thread() -> Result:
                nonlocal live
                if live is None or live.policy is not policy:
                    live = _Live(self._guard(run, policy, workspace), policy)
                return work(live.guard)

            try:
                return await run_in_threadpool(in_thread)
            finally:
                self._busy -= 1
                if live:
                    self._put_back(run, live)

    def _guard(self, run: str, policy: Policy, workspace: str) -> ServedGuard:
        judge, workspace = self._settings.judge, workspace or self._settings.workspace
        guard = ServedGuard(policy, workspace=workspace, run=run, state=self._state, judge=judge)
        guard.missed = self._missed.get(run, "")
        return guard

    def _put_back(self, run: str, live: _Live) -> None:
        self._idle[run] = live
        if live.guard.missed:
            self._missed[run] = live.guard.missed
        else:
            self._missed.pop(run, None)
