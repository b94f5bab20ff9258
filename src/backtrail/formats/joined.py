"""Files whose records do not go one run to a file, or one run to a record."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise

from backtrail.formats.format import Format
from backtrail.formats.records import Record


def sessions(lines: Iterable[Record], format: Format | None) -> Iterator[Iterator[Record]]:
    """The runs of files that were joined: what one user allowed must not cover another's run."""
    opens = format and format.opens
    seen: set[str] = set()
    number, in_header = 0, False

    def session_of(line: Record) -> int:
        nonlocal number, in_header
        opened = opens(line) if opens else ""
        opened = "" if " " in opened else opened  # A placeholder, in a log that was redacted.
        # A fork repeats its ancestors' headers right after its own.
        number += bool(opened and seen and opened not in seen and not in_header)
        in_header = bool(opened)
        seen.update(filter(None, [opened]))
        return number

    return (group for _, group in groupby(lines, session_of))


def final_states(runs: Iterable[Record], format: Format | None) -> Iterator[Record]:
    """Without the snapshots that the next record repeats and continues."""
    if not (format and format.extends):
        yield from runs
        return
    for record, following in pairwise(chain(runs, [None])):
        if record and not (following and format.extends(record.peek(), following.peek())):
            yield record
