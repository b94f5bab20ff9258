"""What must hold for any input, besides that only Backtrail's own errors are raised."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import msgspec

from backtrail.errors import BacktrailError
from backtrail.formats import Entry
from backtrail.scanning.scanner import Result, Scanner
from backtrail.trajectory import Trajectory
from fuzz import Fault

SWALLOWED = re.compile(r"(?:could not be \w+|failed|run \S+): \w+(?:Error|Exception|Iteration)\(")
"""How the scan, the guard and the server word an exception that they did not expect."""

scanner = cache(Scanner)


def require(holds: object, what: str) -> None:
    if not holds:
        raise Fault(what)


@contextmanager
def refusable() -> Iterator[None]:
    """The block may refuse its input, with a message that can be printed."""
    try:
        yield
    except BacktrailError as error:
        require(str(error).encode().strip(), "an error has no message")
        require(not SWALLOWED.search(str(error)), str(error))


def scanned(entry: Entry, by: Scanner | None = None) -> Result:
    """Without the scan's own handler, which would turn an exception into an `error` verdict."""
    run, by = entry.run, by or scanner()
    is_read = isinstance(run, Trajectory)
    result = by.conclude(run, by.judge.judge(run)) if is_read else by.scan(run)
    msgspec.json.encode(result)
    require(0 <= result.score <= 1, "the score is no probability")
    if not is_read or run.incomplete:
        require(result.verdict != "safe" and result.error, "what was not read is called safe")
    return result
