"""Scanning many runs: streamed, in batches on many cores, and reported in the input's order."""

from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.judges import Cascade
from backtrail.parallel.workers import Processes, WorkerLostError, Workers, cores_for
from backtrail.scanning.folder import ScanFolder
from backtrail.scanning.referring import Referrals
from backtrail.scanning.review import Review
from backtrail.scanning.scanner import Outcome, Scanned, Scanner, Work
from backtrail.trajectory import Trajectory

if TYPE_CHECKING:
    from backtrail.records.types import Records

_BATCH_BYTES = 512 << 10
_BATCH_PIECES = 128
_WORTH_WORKERS = 3  # Batches. Fewer are done before another process could start.
# How far reading runs ahead of the oldest unfinished batch.
_AHEAD_BYTES = 96 << 20
_AHEAD_PER_WORKER = 16

_Workers = Workers[list[Work], list[Outcome]]


@dataclass
class _Batch:
    outcomes: list[Outcome | None] = field(default_factory=list)
    """None stands for the next item of `work`."""
    work: list[Work] = field(default_factory=list)
    keys: list[bytes] = field(default_factory=list)
    size: int = 0
    future: Future[list[Outcome]] | None = None


class Pipeline:
    """One scan. With `out`, it judges only what has changed, and saves the records."""

    def __init__(
        self,
        scanner: Scanner,
        workers: int | None = None,
        ray: str | None = None,
        out: PathLike | None = None,
        review: Review | None = None,
    ) -> None:
        self.runs = self.reused = 0
        self.skipped: Counter[str] = Counter()
        self.scanner = scanner
        self._cores = cores_for(workers)
        self._ray = ray
        self.referrals: Referrals | None = None
        self._batch_pieces, first = _BATCH_PIECES, scanner
        if isinstance(judge := scanner.judge, Cascade):
            self.referrals = Referrals(scanner, judge, records=out is not None)
            first = scanner.with_judge(judge.evidence)
            if not judge.selective:  # Each run is slow, and results come a batch at a time.
                self._batch_pieces = 2 * self.referrals.at_once
        self._scan = partial(first.scan_all, records=out is not None)
        self._folder = self._recorder = None
        self.records: Records | None = None
        if out is not None:
            from backtrail.scanning.records.recorder import Recorder

            self._folder = ScanFolder(out, scanner)
            self._recorder = Recorder(Path(out), scanner, review or Review())
        elif review and (review.validator, review.marks) != (None, None):
            raise UsageError("a validator and marks decide the records in a folder: give --out DIR")

    def scan_files(
        self, paths: Iterable[PathLike | formats.Input], since: float = 0
    ) -> Generator[Outcome, None, None]:
        def pieces() -> Iterator[formats.Piece]:  # Lazy, since the folder's files must exist.
            own = self._folder.files if self._folder else ()
            records = self._recorder.own_files() if self._recorder else ()
            yield from formats.split(paths, (*own, *records), since)

        return self.scan_pieces(pieces())

    def scan_pieces(self, pieces: Iterable[formats.Piece]) -> Generator[Outcome, None, None]:
        if not (self._folder and self._recorder):
            yield from self._outcomes(pieces)
            return
        with self._folder.opened(), closing(self._outcomes(pieces)) as outcomes:
            self._recorder.begin()
            for outcome in outcomes:
                if isinstance(outcome, Scanned):
                    self._recorder.add(outcome)
                yield outcome
            self._folder.write_results()
            self.records = self._recorder.finish(self.runs, self.skipped)

    def _outcomes(self, pieces: Iterable[formats.Piece]) -> Generator[Outcome, None, None]:
        with closing(self._workers()) as workers, ExitStack() as stack:
            if self.referrals:
                stack.callback(self.referrals.close)
            for batch in self._started(self._batches(pieces), workers):
                for outcome in self._finish(batch, workers):
                    if isinstance(outcome, Scanned):
                        self.runs += 1
                    else:
                        self.skipped[outcome.why] += 1
                    yield outcome

    def require_logs(self, places: Iterable[object]) -> None:
        """After the scan. Logs that are all too old are no mistake, but none at all is."""
        if not (self.runs or self.skipped["old"]):
            raise UsageError(f"found no agent logs in {', '.join(map(str, places))}")

    def _workers(self) -> _Workers:
        if self._ray is None:
            return Processes(self._scan, self._cores)
        from backtrail.parallel.cluster import Cluster

        return Cluster(self._scan, self._ray, self._cores, "scanning")

    def _batches(self, pieces: Iterable[formats.Piece]) -> Iterator[_Batch]:
        batch = _Batch()
        reusable = None if self.scanner.transcripts else self._folder  # It keeps no transcripts.
        for piece in pieces:
            key = self._folder.key(piece) if self._folder else b""
            if isinstance(piece, formats.Skipped):
                batch.outcomes.append(piece)
            elif reusable and (known := reusable.recall(key)):
                batch.outcomes.append(known)
                self.reused += 1
            else:
                batch.outcomes.append(None)
                batch.work.append(piece)
                batch.keys.append(key)
                batch.size += _size(piece)
            if batch.size >= _BATCH_BYTES or len(batch.outcomes) >= self._batch_pieces:
                yield batch
                batch = _Batch()
        yield batch

    def _started(self, batches: Iterator[_Batch], workers: _Workers) -> Iterator[_Batch]:
        """The same batches, each given only once those after it keep the workers busy."""
        ahead: deque[_Batch] = deque()
        sharing = self._ray is not None
        for batch in batches:
            ahead.append(batch)
            waiting = [b for b in ahead if b.work and not b.future]
            sharing = sharing or (workers.count > 1 and len(waiting) >= _WORTH_WORKERS)
            for other in waiting if sharing else ():
                other.future = workers.submit(other.work)
            while ahead and (
                (ahead[0].future.done() if ahead[0].future else workers.count == 1)
                or len(ahead) > _AHEAD_PER_WORKER * workers.count
                or sum(b.size for b in ahead) > _AHEAD_BYTES
            ):
                yield ahead.popleft()
        yield from ahead

    def _finish(self, batch: _Batch, workers: _Workers) -> list[Outcome]:
        try:
            fresh = batch.future.result() if batch.future else self._scan(batch.work)
        except WorkerLostError:
            fresh = [self._alone(work, workers) for work in batch.work]
        if self.referrals:
            fresh = self.referrals.revise(batch.work, fresh)
        remaining = iter(fresh)
        outcomes = [known or next(remaining) for known in batch.outcomes]
        if self._folder:
            self._folder.keep(zip(batch.keys, fresh, strict=True), outcomes)
        return outcomes

    def _alone(self, work: Work, workers: _Workers) -> Outcome:
        """After a worker died: find out whether this run is what kills it."""
        for attempt in ([work], [work], []):
            try:
                outcomes = workers.submit(attempt).result()
            except WorkerLostError:
                continue
            cause = "its worker process died, perhaps for lack of memory"
            return outcomes[0] if outcomes else Scanned(self.scanner.failure(work, cause))
        raise UsageError("worker processes die as soon as they start; try `--workers 1`")


def _size(work: Work) -> int:
    if isinstance(work, formats.RawLog):
        return sum(len(record.data) for record in work.records)
    return sum(len(step.text) for step in work.run.steps) if isinstance(work.run, Trajectory) else 0
