"""What every command prints the same way: JSON, complaints and progress."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TextIO, TypeVar

if TYPE_CHECKING:
    from backtrail.guard import Replay
    from backtrail.scanning import Pipeline, Result

Item = TypeVar("Item")

FOUND, TROUBLE = 1, 2
CLOSED_PIPE = 141  # What a shell reports for a program that SIGPIPE ended.

_MOST_COMPLAINTS = 5
_MOST_WARNED_RUNS = 20
_QUIET_SECONDS = 1.0
_LOGGED_EVERY = 10.0


def print_json(record: object, file: TextIO | None = None) -> None:
    import msgspec

    # ASCII only, so that no control character from a log reaches a terminal.
    print(json.dumps(msgspec.to_builtins(record)), file=file, flush=True)


def complain(level: str, message: str) -> None:
    from backtrail.report.terminal import inert

    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase}{level}: {inert(message).plain}", file=sys.stderr)


class RunComplaints:
    """Every run's error, and the warnings of the first few unless `everything` is wanted."""

    def __init__(self, everything: bool) -> None:
        self._room = math.inf if everything else _MOST_WARNED_RUNS
        self._left_out = 0

    def add(self, run: "Result | Replay") -> None:
        if run.error:
            complain("error", run.error)
        elif run.warnings and self._room:
            self._room -= 1
            complain("warning", f"{run.source}: {'; '.join(run.warnings)}")
        elif run.warnings:
            self._left_out += 1

    def finish(self) -> None:
        from backtrail.report.terminal import plural

        if self._left_out:
            complain("warning", f"{plural(self._left_out, 'more run')} had warnings (--all)")


@contextmanager
def with_cost(pipeline: "Pipeline") -> Iterator[None]:
    """Say what a stronger judge was asked, even if the scan is cut short."""
    try:
        yield
    finally:
        for note in pipeline.referrals.notes() if pipeline.referrals else ():
            complain("note", note)


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """On stderr, once the work takes a while: in place on a terminal, and otherwise seldom."""
    live = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if live else _LOGGED_EVERY)

    def show(status: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.1 if live else _LOGGED_EVERY)
            print(f"\x1b[K{status}\r" if live else f"{status}\n", end="", file=sys.stderr)

    try:
        yield show
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Gives a way to show progress. What a user's own code prints must not mix with results."""
    with _status_line() as show, redirect_stdout(sys.stderr):
        yield show


def with_progress(items: Iterable[Item]) -> Iterator[Item]:
    """Pass `items` through, counting them as runs."""
    start = time.perf_counter()
    with _status_line() as show:
        for count, item in enumerate(items, 1):
            yield item
            show(f"runs so far: {count:,}, {count / (time.perf_counter() - start):,.0f} a second")


def finish(warnings: Sequence[str], incomplete: Sequence[str], passed: bool) -> None:
    for warning in warnings:
        complain("warning", warning)
    for reason in incomplete[:_MOST_COMPLAINTS]:
        complain("error", reason)
    if (more := len(incomplete) - _MOST_COMPLAINTS) > 0:
        complain("error", f"and {more:,} more")
    if incomplete or not passed:
        sys.exit(TROUBLE if incomplete else FOUND)
