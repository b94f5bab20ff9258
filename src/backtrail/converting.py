"""Rewriting logs of any format as Backtrail's own."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import PathLike, atomic_write
from backtrail.privacy import MASK, Masker, Redaction, check_redaction, is_secret_name
from backtrail.trajectory import Step, Tool, Trajectory, call_text

# In a tool's schema, these hold values of the parameter above them.
_SAMPLES = ("default", "const", "enum", "example", "examples")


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
    paths = [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    if not isinstance(out, str | os.PathLike):
        return _write(paths, out, redact, [])
    try:
        if _is_input(Path(os.path.realpath(out)), paths):
            raise UsageError(f"{out} is also an input; write to another file")
        with atomic_write(out) as file:
            return _write(paths, file, redact, [out])
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"{out}: cannot write: {error.strerror}") from error


def _is_input(out: Path, paths: list[PathLike]) -> bool:
    """In an input folder, only an earlier output may be replaced."""
    inputs = {Path(os.path.realpath(path)) for path in paths}
    if inputs.isdisjoint(out.parents) or not out.is_file():
        return out in inputs
    with out.open("rb") as file:
        return out in inputs or file.read(len(formats.OPENING)) not in (formats.OPENING, b"")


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
        out.write(formats.encode(_redacted(entry, pii=pii) if redact else entry))
    if not readable:
        nothing = f"found no agent logs in {', '.join(map(str, paths))}"
        raise UsageError("; ".join(problems) or nothing)
    return problems


def _redacted(entry: formats.Entry, *, pii: bool) -> formats.Entry:
    run, label = entry.run, entry.label
    masker = Masker(run.steps if isinstance(run, Trajectory) else (), pii=pii)
    name = masker.mask_name
    if isinstance(run, Trajectory):
        run = replace(
            run,
            steps=tuple(_masked_step(step, masker) for step in run.steps),
            tools=tuple(
                Tool(name(t.name), masker.mask(t.description), _masked(t.parameters, masker))
                for t in run.tools
            ),
            workspace=name(run.workspace),
            warnings=tuple(map(masker.mask, run.warnings)),
            incomplete=masker.mask(run.incomplete),
        )
    else:
        run = replace(run, reason=masker.mask(run.reason))
    if label:
        gold = _masked(label.gold, masker)
        label = replace(label, domain=name(label.domain), group=name(label.group), gold=gold)
    return formats.Entry(replace(run, id=name(run.id), source=name(run.source)), label)


def _masked_step(step: Step, masker: Masker) -> Step:
    names = step.tool, step.agent, step.file, step.call_id
    tool, agent, file, call_id = map(masker.mask_name, names)
    arguments = _masked(step.arguments, masker)
    text = call_text(tool, arguments) if step.kind == "call" else masker.mask(step.text)
    return replace(
        step, text=text, tool=tool, arguments=arguments, agent=agent, file=file, call_id=call_id
    )


def _masked(value: Any, masker: Masker, name: str = "") -> Any:
    if isinstance(value, dict):
        masked: dict[str, Any] = {}
        for key, item in value.items():
            shown = masker.mask(key)
            shown += f" {len(masked) + 1}" if shown in masked else ""
            masked[shown] = _masked(item, masker, name if key in _SAMPLES else key)
        return masked
    if isinstance(value, list):
        return [_masked(item, masker, name) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = MASK if is_secret_name(name) else masker.mask(str(value))
    return value if text == str(value) else text
