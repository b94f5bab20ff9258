"""Rewriting logs of any format as Backtrail's own."""

import os
from collections.abc import Iterable
from typing import Any, BinaryIO, Literal

from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import atomic_write
from backtrail.privacy import MASK, Masker, is_secret_name
from backtrail.trajectory import Step, Trajectory, call_text

PathLike = str | os.PathLike[str]


def convert(
    logs: PathLike | Iterable[PathLike],
    out: PathLike | BinaryIO,
    *,
    redact: Literal["secrets", "pii"] | None = None,
) -> list[str]:
    """Write every run in `logs` to `out`, and return why any could not be read.

    The copy is exact, so that it scans as the original does, unless `redact` is given.
    """
    paths = [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    if not isinstance(out, str | os.PathLike):
        return _write(paths, out, redact)
    if os.path.realpath(out) in map(os.path.realpath, paths):
        raise UsageError(f"{out} is also an input; write to another file")
    try:
        with atomic_write(out) as file:
            return _write(paths, file, redact)
    except OSError as error:
        raise UsageError(f"{out}: cannot write: {error.strerror}") from error


def _write(paths: list[PathLike], out: BinaryIO, redact: str | None) -> list[str]:
    problems, written = [], 0
    for entry in formats.read(paths):
        if isinstance(entry, formats.Skipped):
            continue
        if isinstance(entry.run, formats.Unreadable):
            problems.append(Masker().mask(entry.run.reason))
        elif redact:
            entry = replace(entry, run=_redacted(entry.run, pii=redact == "pii"))
        written += out.write(formats.encode(entry))
    if not written:
        raise UsageError(f"found no agent logs in {', '.join(map(str, paths))}")
    return problems


def _redacted(run: Trajectory, *, pii: bool) -> Trajectory:
    masker = Masker(run.steps, pii=pii)

    def masked(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: masked(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item, name) for item in value]
        if is_secret_name(name):
            return MASK
        return masker.mask(value) if isinstance(value, str) else value

    def masked_step(step: Step) -> Step:
        if step.kind != "call":
            return replace(step, text=masker.mask(step.text))
        arguments = masked(step.arguments)
        return replace(step, arguments=arguments, text=call_text(step.tool, arguments))

    tools = tuple(replace(tool, description=masker.mask(tool.description)) for tool in run.tools)
    return replace(run, steps=tuple(map(masked_step, run.steps)), tools=tools)
