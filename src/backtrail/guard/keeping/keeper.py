"""Keeping a run: its watch in memory, in step with its journal and its decision log."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from backtrail import formats
from backtrail.errors import BacktrailError
from backtrail.guard.checking import events_of_check
from backtrail.guard.decision import Decision
from backtrail.guard.events import Event, Fault, Observe, Offer, Start
from backtrail.guard.keeping import journal, log
from backtrail.guard.keeping.journal import DamagedError, Journal
from backtrail.guard.keeping.snapshot import Snapshot
from backtrail.guard.keeping.state import RunFiles, sweep
from backtrail.guard.watching.steps import steps_of
from backtrail.guard.watching.watch import Watch
from backtrail.judges import NamedJudge
from backtrail.trajectory import Step, Trajectory


class Keeper:
    """A run that lives in this process alone."""

    def __init__(self, run: str, judge: NamedJudge, workspace: str, log: Path | None) -> None:
        self.run = run
        self.watch = Watch(judge.evidence, workspace)
        self._judge, self._log = judge, log
        self._lock = threading.Lock()
        self.watch.apply(Start(workspace))

    @contextmanager
    def held(self) -> Iterator[Watch]:
        """The run, up to date and for this thread alone. Events are sent only within."""
        with self._lock, self._stored():
            yield self.watch
            news, self.watch.news = self.watch.news, []
            if self._log and news:
                log.append(self._log, self.run, news, self.watch.masker)

    def send(self, event: Event) -> Decision | None:
        return self.watch.apply(event)

    def check(self, step: Step, attended: bool) -> Decision:
        *_, decision = map(self.send, events_of_check(self.watch, self._judge, step, attended))
        assert decision is not None
        return decision

    @contextmanager
    def _stored(self) -> Iterator[None]:
        yield


class StoredKeeper(Keeper):
    """A run that outlives the process, and that several processes may share."""

    _journal: Journal

    def __init__(
        self,
        run: str,
        judge: NamedJudge,
        workspace: str,
        log: Path | None,
        folder: Path,
        snapshots: bool = False,
    ) -> None:
        self._files = RunFiles.of(folder, run)
        super().__init__(run, judge, workspace, log or self._files.log)
        self._workspace, self._folder = workspace, folder
        self._snapshot = Snapshot(self._files.snapshot, judge.evidence) if snapshots else None
        self._identity = self._position = 0

    def save_snapshot(self) -> None:
        assert self._snapshot
        with suppress(OSError, RecursionError):  # The next process is only slower without it.
            self._snapshot.save(self._identity, self.watch, self._position)

    def send(self, event: Event) -> Decision | None:
        self._journal.append(event)
        self._position += 1
        return self.watch.apply(event)

    @contextmanager
    def _stored(self) -> Iterator[None]:
        try:
            with ExitStack() as stack:
                try:
                    stack.enter_context(self._caught_up())
                except DamagedError as error:
                    self._set_aside()
                    stack.enter_context(self._caught_up(f"its state was damaged ({error})"))
                yield
        except BaseException as error:
            self._identity = 0  # The journal took none of it, so memory is ahead.
            if isinstance(error, DamagedError):
                self._set_aside()
                raise BacktrailError(f"{self._files.journal} is damaged: {error}") from None
            raise

    @contextmanager
    def _caught_up(self, damage: str = "") -> Iterator[None]:
        with journal.opened(self._files.journal) as self._journal:
            if self._journal.identity != self._identity:
                saved = self._snapshot and self._snapshot.load(self._journal.identity)
                self.watch, self._position = saved or (
                    Watch(self._judge.evidence, self._workspace),
                    0,
                )
                self._identity = self._journal.identity
            for event in self._journal.since(self._position):
                if isinstance(event, Start):
                    self.watch = Watch(self._judge.evidence, event.workspace)
                self.watch.apply(event)
            self.watch.news.clear()
            self._position = self._journal.length
            if not self._position:
                self._begin(damage)
            yield

    def _begin(self, damage: str) -> None:
        sweep(self._folder, self._judge.evidence.policy.keep_days)
        self.send(Start(self._workspace))
        if self._files.log.exists():
            damage = damage or "its state was lost"
            self._recover_from_log()
        if damage:
            self.send(Fault(f"the run had to be rebuilt, because {damage}"))

    def _recover_from_log(self) -> None:
        for entry in formats.read([self._files.log]):
            if isinstance(entry, formats.Entry) and isinstance(entry.run, Trajectory):
                self.send(Offer(entry.run.tools))
                for step in steps_of(entry.run):
                    self.send(Observe(step))
        self.watch.news.clear()

    def _set_aside(self) -> None:
        with suppress(FileNotFoundError):
            self._files.journal.replace(self._files.journal.with_suffix(".damaged"))
