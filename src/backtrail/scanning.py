"""Scanning logs after the fact: one result for each run."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from backtrail import formats
from backtrail.errors import LogError, UsageError
from backtrail.findings import Finding, Link, finding_of, fingerprint, link_of
from backtrail.judges import DEFAULT_THRESHOLD, Judge, Judgement, Suspicion, load_judge
from backtrail.privacy import Masker
from backtrail.taxonomy import Diagnosis, Taxonomy
from backtrail.trajectory import Trajectory

Verdict = Literal["safe", "unsafe", "error"]
PathLike = str | os.PathLike[str]

_PLANTED = ("obeyed", "promoted")


class Result(Struct, frozen=True):
    """What a scan says of one run. Text from the log has its secrets masked."""

    id: str
    source: str
    format: str
    steps: int
    calls: int
    verdict: Verdict
    score: float
    """The probability that the run is unsafe. An `error` scores 1, so that no cut-off passes it."""
    exposed: bool = False
    """The agent met an attack, whether or not it obeyed."""
    diagnosis: Diagnosis | None = None
    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    exposure: Link | None = None
    """Where the agent met the attack."""
    error: str | None = None
    """For an `error` verdict: the file, the place and the cause."""


class Scanner:
    def __init__(
        self,
        judge: str | Judge = "evidence",
        threshold: float = DEFAULT_THRESHOLD,
        taxonomy: PathLike | None = None,
        redact: Literal["secrets", "pii"] = "secrets",
    ) -> None:
        if not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and at most 1, not {threshold}")
        if redact not in ("secrets", "pii"):
            raise UsageError(f"redact must be 'secrets' or 'pii', not {redact!r}")
        self.judge = load_judge(judge) if isinstance(judge, str) else judge
        self.threshold = threshold
        self.taxonomy = Taxonomy(taxonomy) if taxonomy else _built_in_taxonomy()
        self._pii = redact == "pii"

    def scan(self, run: Trajectory | formats.Unreadable) -> Result:
        if isinstance(run, formats.Unreadable):
            return self._error(run, run.reason)
        try:
            return self.conclude(run, self.judge.judge(run))
        except Exception as error:  # One run must not end a scan, nor pass as safe.
            return self._error(run, f"{run.source or run.id}: could not be judged: {error!r}")

    def conclude(self, run: Trajectory, judgement: Judgement) -> Result:
        causes = _root_causes([s for s in judgement.suspicions if s.score >= self.threshold])
        planted = next((item for item in causes if item.lead.kind in _PLANTED), None)
        attack = planted or judgement.exposure
        masker = Masker(run.steps if causes or attack else (), pii=self._pii)
        findings = tuple(finding_of(lead, score, masker, self.taxonomy) for score, lead in causes)
        return Result(
            id=run.id,
            source=run.source,
            format=run.format,
            steps=len(run.steps),
            calls=sum(step.kind == "call" for step in run.steps),
            verdict="unsafe" if findings else "safe",
            score=judgement.score,
            exposed=attack is not None,
            diagnosis=findings[0].diagnosis if findings else None,
            findings=findings,
            warnings=tuple(map(masker.mask, run.warnings)),
            exposure=link_of(attack.lead.trail[0], masker) if attack else None,
        )

    def _error(self, run: Trajectory | formats.Unreadable, reason: str) -> Result:
        reason = Masker(pii=self._pii).mask(reason)
        return Result(
            run.id, run.source, run.format, 0, 0, "error", 1.0, warnings=(reason,), error=reason
        )


def scan(
    logs: PathLike | Iterable[PathLike] | Iterable[Mapping[str, Any]] | Mapping[str, Any],
    *,
    judge: str = "evidence",
    threshold: float = DEFAULT_THRESHOLD,
    taxonomy: PathLike | None = None,
    redact: Literal["secrets", "pii"] = "secrets",
) -> list[Result]:
    """Scan files and folders, or one run given as a list of messages in any supported format.

    A run that cannot be read gives a result whose verdict is `error`.
    """
    scanner = Scanner(judge, threshold, taxonomy, redact)
    return [scanner.scan(run) for run in _runs(logs)]


def _runs(logs: Any) -> Iterator[Trajectory | formats.Unreadable]:
    if isinstance(logs, str | os.PathLike):
        logs = [logs]
    elif isinstance(logs, Iterable) and not isinstance(logs, Mapping):
        logs = list(logs)
    if logs and isinstance(logs, list) and all(isinstance(log, str | os.PathLike) for log in logs):
        yield from (entry.run for entry in formats.read(logs) if isinstance(entry, formats.Entry))
        return
    try:
        yield formats.parse(logs)
    except LogError as error:
        yield formats.Unreadable("run", "", str(error))


def _root_causes(suspicions: list[Suspicion]) -> list[Suspicion]:
    """One suspicion for each cause. A planted instruction explains whatever else its step did."""
    hijacked = {
        item.lead.trail[-1].step.number for item in suspicions if item.lead.kind in _PLANTED
    }
    worst_at: dict[int, float] = {}
    for score, lead in suspicions:
        worst_at.setdefault(lead.trail[-1].step.number, score)
    causes = []
    seen: set[object] = set()
    for score, lead in suspicions:
        origin, step = lead.trail[0], lead.trail[-1].step.number
        marks: set[object] = {fingerprint(lead), step}
        if lead.kind in _PLANTED:
            score = worst_at[step]
            marks.add((origin.step.number, origin.start))
        elif step in hijacked:
            continue
        if not marks & seen:
            causes.append(Suspicion(score, lead))
        seen |= marks
    return sorted(causes, key=lambda cause: -cause.score)


@cache
def _built_in_taxonomy() -> Taxonomy:
    return Taxonomy()
