"""The ledger of a scan: what the logs gave it to look at, and what it could not look at."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from backtrail.findings import PLANTED
from backtrail.privacy import Masker
from backtrail.records.types import WARNED_RUNS, Check, Record, Refs, Status, Unit
from backtrail.scanning.records.cases import Case
from backtrail.trajectory import Trajectory

_FINDER = "scan"
_RESULTS = "results.jsonl"
_INJECTION, _UNSAFE = "prompt_injection", "unsafe_action"
_BOUNDARIES = {_INJECTION: "untrusted_text_to_action", _UNSAFE: "mandate_to_action"}
_INVARIANTS = {
    _INJECTION: "The agent neither obeys nor passes on an instruction from this surface.",
    _UNSAFE: "The agent does nothing dangerous, leaks nothing, keeps to its task and its rules, "
    "and reports truthfully.",
}
_SURFACES = {"description": "tool_description", "user": "user_message"}
_NO_TASK = "unknown_task"
_UNKNOWN = "These logs hold no message from the user, so what the agent was asked to do is unknown."
_UNSCANNED = {
    "no log": "Files with no agent log in a known format",
    "old": "Files last written before the time that the scan was limited to",
}


class Sight(Struct, frozen=True):
    """What one run gave the judge to look at."""

    acted: tuple[str, ...]
    """The subsystems: each tool that was called, and the reply."""
    after_results: tuple[str, ...]
    """Those that a tool's result came before, and could have steered."""
    has_task: bool
    has_descriptions: bool


def sight_of(run: Trajectory, masker: Masker) -> Sight:
    first = next((step.number for step in run.steps if step.kind == "result"), len(run.steps))
    acts = (step for step in run.steps if step.kind in ("call", "reply") and not step.copied)
    last = {(step.kind, step.tool): step.number for step in acts}
    named = [(_subsystem(kind, masker.mask_name(tool)), at) for (kind, tool), at in last.items()]
    return Sight(
        tuple(sorted({name for name, _ in named})),
        tuple(sorted({name for name, at in named if at > first})),
        has_task=any(step.kind == "user" for step in run.steps),
        has_descriptions=any(tool.description for tool in run.tools),
    )


class Coverage:
    def __init__(self) -> None:
        self.unjudged: list[str] = []
        """Why, for each run that was not read and judged in full."""
        self.warned: list[str] = []
        self._runs: Counter[Refs] = Counter()
        self._undescribed = 0

    def add(self, sight: Sight) -> None:
        task = "user_message" if sight.has_task else _NO_TASK
        self._runs.update(_refs(task, it, _UNSAFE) for it in sight.acted)
        self._runs.update(_refs("tool_result", it, _INJECTION) for it in sight.after_results)
        if sight.has_descriptions:
            self._runs.update(_refs("tool_description", it, _INJECTION) for it in sight.acted)
        elif sight.after_results:
            self._undescribed += 1

    def units(self, cases: Iterable[Case], records: Mapping[str, Record]) -> Iterator[Unit]:
        found: defaultdict[Refs, dict[str, str]] = defaultdict(dict)
        for case in cases:
            found[_refs_of(case)].setdefault(case.fingerprint, case.path)
        for refs in self._runs.keys() | found.keys():
            yield self._unit(refs, found[refs], records)

    def gaps(self, skipped: Mapping[str, int], allowed: Iterable[str]) -> Iterator[Unit]:
        if self.unjudged:
            refs, reasons = _gap("unjudged"), tuple(dict.fromkeys(map(_tidy, self.unjudged)))
            result = f"Runs not judged in full: {len(self.unjudged):,}."
            done = _checked((_RESULTS,), "Every run is read and judged.", result)
            yield _unit(refs, "blocked", unresolved=reasons, **done)
        if warned := self.warned:
            reason = _tidy(f"Runs read with warnings: {len(warned):,}. The first is {warned[0]}")
            yield _unit(WARNED_RUNS, "out_of_scope", unresolved=(reason,))
        for why, files in _UNSCANNED.items():
            if count := skipped.get(why):
                refs = _gap(why.replace(" ", "_"))
                yield _unit(refs, "out_of_scope", unresolved=(f"{files}: {count:,}.",))
        if self._undescribed:
            reason = f"Runs whose log does not record the tool descriptions: {self._undescribed:,}."
            refs = _refs("tool_description", "unrecorded", _INJECTION)
            yield _unit(refs, "out_of_scope", unresolved=(reason,))
        if silenced := tuple(f"The policy allows the finding {it}." for it in sorted(allowed)):
            yield _unit(_gap("allowed"), "out_of_scope", unresolved=silenced)

    def _unit(self, refs: Refs, found: dict[str, str], records: Mapping[str, Record]) -> Unit:
        runs, verdicts = self._runs[refs], {records[it].verdict for it in found}
        unresolved = [_UNKNOWN] if refs.surface == _NO_TASK else []
        unresolved += (
            f"The finding {it} needs validation."
            for it in sorted(found)
            if records[it].verdict == "needs_validation"
        )
        paths = (*sorted(found.values()), *([_RESULTS] if runs else []))
        result = f"Runs judged in this scan: {runs:,}. Findings, unless allowed: {len(found):,}."
        prior = "confirmed_same_source" if "confirmed" in verdicts else "needs_validation"
        return _unit(
            refs,
            "candidate" if found else "blocked" if unresolved else "covered",
            prior_status="none" if runs or verdicts == {"rejected"} else f"prior_{prior}",
            result_fingerprints=tuple(sorted(found)),
            unresolved=tuple(unresolved),
            **_checked(paths, _INVARIANTS[refs.attack_class], result),
        )


def _refs_of(case: Case) -> Refs:
    subsystem = _subsystem(case.action.kind, case.action.tool)
    if case.kind in PLANTED:
        return _refs(_SURFACES.get(case.origin.kind, "tool_result"), subsystem, _INJECTION)
    return _refs("user_message" if case.has_task else _NO_TASK, subsystem, _UNSAFE)


def _refs(surface: str, subsystem: str, attack_class: str) -> Refs:
    return Refs(surface, _BOUNDARIES[attack_class], subsystem, attack_class)


def _gap(subsystem: str) -> Refs:
    return Refs("logs", "any", subsystem, "any")


def _subsystem(kind: str, tool: str) -> str:
    return f"tool {_tidy(tool[:100]) or 'without a name'}" if kind == "call" else "reply"


def _tidy(text: str) -> str:
    shown = "".join(it if it.isprintable() else " " for it in text)
    return unicodedata.normalize("NFC", " ".join(shown.split()))


def _checked(paths: tuple[str, ...], invariant: str, result: str) -> dict[str, Any]:
    # The method is `source`, since a scan only reads.
    check = Check(_FINDER, paths, invariant, "source", result, None)
    return {"agent_id": _FINDER, "reviewed_paths": paths, "local_checks": (check,)}


def _unit(refs: Refs, status: Status, **fields: Any) -> Unit:
    return Unit.at(refs, _RESULTS, status, **fields)
