"""Rewriting logs of any format as Backtrail's own."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import PathLike, atomic_write, listed, writing_to
from backtrail.outputs import Output, check_output
from backtrail.privacy import Masker, Redaction, check_redaction
from backtrail.redacting import redacted
from backtrail.trajectory import Trajectory


def convert(
    logs: PathLike | Iterable[PathLike],
    out: PathLike | BinaryIO,
    *,
    redact: Redaction | None = None,
) -> list[str]:
    """Write every run in `logs` to `out`, and return why any could not be read, or only in part.

    The copy is exact, so that it scans as the original does, unless `redact` is given.
    If no run can be read, this raises `UsageError` and leaves the file `out` as it was.
    """
    if redact is not None:
        check_redaction(redact)
    paths = listed(logs)
    if not isinstance(out, str | os.PathLike):
        return _write(paths, out, redact, [])
    check_output(out, Output.LOGS, paths)
    with writing_to(out), atomic_write(out) as file:
        return _write(paths, file, redact, [out])


def _write(
    paths: list[PathLike], out: BinaryIO, redact: Redaction | None, own: list[PathLike | int]
) -> list[str]:
    with suppress(OSError, AttributeError):  # Not every stream is a file.
        own = [*own, out.fileno()]
    pii = redact == "pii"
    problems, readable = [], False
    for entry in formats.read(paths, ignore=own):
        if isinstance(entry, formats.Skipped):
            continue
        run = entry.run
        readable |= isinstance(run, Trajectory)
        if problem := run.incomplete if isinstance(run, Trajectory) else run.reason:
            problems.append(Masker(pii=pii).mask(problem))
        out.write(formats.encode(redacted(entry, pii=pii) if redact else entry))
    if not readable:
        nothing = f"found no agent logs in {', '.join(map(str, paths))}"
        raise UsageError("; ".join(problems) or nothing)
    return problems
