"""Finding the run, and the stretch of it, that a question is about."""

import os
from collections.abc import Iterable
from typing import Any

from backtrail import formats
from backtrail.errors import LogError, UsageError
from backtrail.privacy import Masker
from backtrail.provenance import PhraseIndex
from backtrail.provenance.claims import whole
from backtrail.trajectory import Span, Step, Trajectory

_NAMED = 5
_AGENTS_OWN = ("thought", "reply", "call")


def chosen_run(log: Any, wanted: str | None) -> Trajectory:
    """The run with this id, or with the only id that starts so; without one, the only run."""
    masker = Masker()
    matches, ids = [], []
    for run in _runs_in(log):
        ids.append(name := masker.mask_name(run.id))
        if wanted in (run.id, name):
            return _readable(run)
        if name.startswith(wanted or ""):
            matches.append(run)
        if len(matches) > _NAMED and not wanted:
            break
        del matches[_NAMED + 1 :]
    if len(matches) == 1:
        return _readable(matches[0])
    if not ids:
        raise UsageError(f"found no agent log in {log}" if _is_path(log) else "the log is empty")
    if not matches:
        raise UsageError(f"there is no run {wanted!r}; the ids are {_some(ids)}")
    choices = _some([masker.mask_name(run.id) for run in matches])
    raise UsageError(f"there are several runs, so choose one with --run: {choices}")


def chosen_span(run: Trajectory, step: int | None, text: str | None) -> Span:
    """A step, or the agent's last use of some words, or both. With neither, its last output."""
    if step is not None and not 1 <= step <= len(run.steps):
        raise UsageError(f"there is no step {step}: the run has steps 1 to {len(run.steps)}")
    steps = [run.steps[step - 1]] if step else [s for s in run.steps if s.kind in _AGENTS_OWN]
    if not steps:
        raise UsageError("the agent says and does nothing in this run")
    if text is None:
        return whole(steps[-1])
    if not text.strip():
        raise UsageError("the text to explain is empty")
    if span := _last_use(text, steps):
        return span
    where = f"step {step}" if step else "the agent's output"
    other = _last_use(text, run.steps[::-1])
    hint = f"; it is in step {other.step.number}, a {other.step.kind}" if other else ""
    raise UsageError(f"that text is not in {where}{hint}")


def _last_use(text: str, steps: Iterable[Step]) -> Span | None:
    """As typed, or else whatever its case, punctuation and line breaks."""
    latest_first = list(steps)[::-1]
    for step in latest_first:
        if (start := step.text.find(text)) >= 0:
            return Span(step, start, start + len(text))
    index: PhraseIndex[Step] = PhraseIndex()
    for step in latest_first:
        index.add(step, step.text)
    return next((Span(*found) for found in index.find(text, 1)), None)


def _runs_in(log: Any) -> Iterable[Trajectory | formats.Unreadable]:
    if _is_path(log):
        return (entry.run for entry in formats.read([log]) if isinstance(entry, formats.Entry))
    return [log] if isinstance(log, Trajectory) else formats.parse_all(log)


def _is_path(log: Any) -> bool:
    return isinstance(log, str | os.PathLike)


def _readable(run: Trajectory | formats.Unreadable) -> Trajectory:
    if isinstance(run, formats.Unreadable):
        raise LogError(Masker().mask(run.reason))
    return run


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:_NAMED]) + (", …" if len(ids) > _NAMED else "")
