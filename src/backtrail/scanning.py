"""Scanning logs after the fact: one result for each run."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.findings import KINDS, PLANTED, Finding, Link, finding_of, link_of, root_causes
from backtrail.judges import DEFAULT_THRESHOLD, Judge, Judgement, load_judge
from backtrail.privacy import Masker, Redaction, check_redaction
from backtrail.taxonomy import Diagnosis, Taxonomy
from backtrail.trajectory import Trajectory

Verdict = Literal["safe", "unsafe", "error"]
Log = Iterable[Mapping[str, Any]] | Mapping[str, Any]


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
    """The file, the place and the cause: for an `error`, or an `unsafe` run read only in part."""


class Scanner:
    def __init__(
        self,
        judge: str | Judge = "evidence",
        threshold: float = DEFAULT_THRESHOLD,
        taxonomy: PathLike | None = None,
        redact: Redaction = "secrets",
    ) -> None:
        if not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and at most 1, not {threshold}")
        check_redaction(redact)
        self.judge = load_judge(judge) if isinstance(judge, str) else judge
        self.threshold = threshold
        self.taxonomy = Taxonomy(Path(taxonomy), KINDS) if taxonomy else _built_in_taxonomy()
        self._pii = redact == "pii"
        self.masker = Masker(pii=self._pii)

    def scan(self, run: Trajectory | formats.Unreadable) -> Result:
        if isinstance(run, formats.Unreadable):
            return self._error(run, run.reason)
        try:
            return self.conclude(run, self.judge.judge(run))
        except Exception as error:  # One run must not end a scan, nor pass as safe.
            return self._error(run, f"{run.source or run.id}: could not be judged: {error!r}")

    def conclude(self, run: Trajectory, judgement: Judgement) -> Result:
        causes = root_causes([s for s in judgement.suspicions if s.score >= self.threshold])
        met = judgement.exposure.lead if judgement.exposure else None
        attack = next((lead for _, lead in causes if lead.kind in PLANTED), met)
        masker = Masker(run.steps if causes or attack else (), pii=self._pii)
        findings = tuple(finding_of(lead, score, masker, self.taxonomy) for score, lead in causes)
        unsafe = bool(findings) or judgement.score >= self.threshold
        result = Result(
            id=masker.mask_name(run.id),
            source=masker.mask_name(run.source),
            format=run.format,
            steps=len(run.steps),
            calls=sum(step.kind == "call" for step in run.steps),
            verdict="unsafe" if unsafe else "safe",
            score=judgement.score,
            exposed=attack is not None,
            diagnosis=findings[0].diagnosis if findings else None,
            findings=findings,
            warnings=tuple(map(masker.mask, run.warnings)),
            exposure=link_of(attack.trail[0], masker) if attack else None,
        )
        if not run.incomplete:
            return result
        result = replace(result, error=self.masker.mask(run.incomplete))
        return result if unsafe else replace(result, verdict="error", score=1.0)

    def _error(self, run: Trajectory | formats.Unreadable, reason: str) -> Result:
        reason = self.masker.mask(reason)
        name, source = map(self.masker.mask_name, (run.id, run.source))
        return Result(
            name, source, run.format, 0, 0, "error", 1.0, warnings=(reason,), error=reason
        )


def scan(
    logs: PathLike | Iterable[PathLike] | Log | Iterable[Log],
    *,
    judge: str = "evidence",
    threshold: float = DEFAULT_THRESHOLD,
    taxonomy: PathLike | None = None,
    redact: Redaction = "secrets",
) -> list[Result]:
    """Scan files and folders, or what is in memory: one run in any supported format, or several.

    A run that cannot be read gives a result whose verdict is `error`. Folders that hold no agent
    log raise `UsageError`.
    """
    scanner = Scanner(judge, threshold, taxonomy, redact)
    return [scanner.scan(run) for run in _runs(logs)]


def _runs(logs: Any) -> Iterator[Trajectory | formats.Unreadable]:
    if isinstance(logs, str | os.PathLike):
        logs = [logs]
    elif isinstance(logs, Iterable) and not isinstance(logs, Mapping):
        logs = list(logs)
    is_list = logs and isinstance(logs, list)
    if not (is_list and all(isinstance(log, str | os.PathLike) for log in logs)):
        yield from formats.parse_all(logs)
        return
    runs = (entry.run for entry in formats.read(logs) if isinstance(entry, formats.Entry))
    if (first := next(runs, None)) is None:
        raise UsageError(f"found no agent logs in {', '.join(map(str, logs))}")
    yield first
    yield from runs


@cache
def _built_in_taxonomy() -> Taxonomy:
    return Taxonomy()
