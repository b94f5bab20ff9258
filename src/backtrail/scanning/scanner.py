"""From one run to its result."""

import hashlib
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import BacktrailError, UsageError
from backtrail.files import PathLike
from backtrail.findings import (
    KINDS,
    PLANTED,
    Finding,
    Link,
    finding_of,
    fingerprint,
    link_of,
    root_causes,
    without_allowed,
)
from backtrail.judges import Drawn, Judge, Judgement, load_judge
from backtrail.policy import DEFAULT_POLICY, Policy
from backtrail.privacy import Masker, Redaction, check_redaction
from backtrail.taxonomy import Diagnosis, Taxonomy, built_in_taxonomy
from backtrail.trajectory import Trajectory

Verdict = Literal["safe", "unsafe", "error"]

_NO_TASK = "the log holds no message from the user, so the task is unknown"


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
    allowed: tuple[str, ...] = ()
    """The fingerprints of the findings that the policy silenced."""
    judged_by: str | None = None
    """The model that gave the verdict, if it was not the default judge."""
    drew_on: tuple[Drawn, ...] = ()
    """For TRACE: the steps that its latent state drew on most."""
    tokens: int = 0
    """What a chat judge's verdict cost. One from the cache costs none."""


class Scanned(Struct, frozen=True):
    result: Result
    label: formats.Label | None = None
    transcript: bytes = b""
    """For the HTML report, if one is being made."""
    cases: tuple[str, ...] = ()
    """Also for the report: what a mark calls each of the findings."""
    observed: bytes = b""
    """For the records, if they are being made."""


Work = formats.RawLog | formats.Entry
Outcome = Scanned | formats.Skipped


class Scanner:
    def __init__(
        self,
        judge: str | Judge = "evidence",
        threshold: float | None = None,
        taxonomy: PathLike | None = None,
        redact: Redaction = "secrets",
        transcripts: bool = False,
        policy: Policy = DEFAULT_POLICY,
    ) -> None:
        threshold = policy.thresholds.scan if threshold is None else threshold
        if not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and at most 1, not {threshold}")
        check_redaction(redact)
        self.threshold = threshold
        self.transcripts = transcripts
        self.taxonomy = Taxonomy(Path(taxonomy), KINDS) if taxonomy else built_in_taxonomy()
        self.allowed = policy.allowed
        self.pii = redact == "pii"
        self.masker = Masker(pii=self.pii)
        if isinstance(judge, str):
            judge = load_judge(judge, policy, self.taxonomy, pii=self.pii)
        self.judge = judge

    def with_judge(self, judge: Judge) -> "Scanner":
        scanner = copy(self)
        scanner.judge = judge
        return scanner

    def settings_id(self) -> str:
        """Changes with any setting that could change a result."""
        settings = self.judge.settings(), self.threshold, self.taxonomy.leaves, self.pii
        encoded = msgspec.json.encode((settings, sorted(self.allowed)))
        return hashlib.sha256(encoded).hexdigest()[:16]

    def scan_all(self, batch: list[Work], *, records: bool = False) -> list[Outcome]:
        return [self._load_and_scan(work, records) for work in batch]

    def failure(self, work: Work, cause: str) -> Result:
        if isinstance(work, formats.Entry):
            return self._error(work.run, f"{work.run.source or work.run.id}: {cause}")
        start = work.records[0]
        return self.scan(formats.Unreadable(work.id, start.file, f"{start.place}: {cause}"))

    def scan(self, run: Trajectory | formats.Unreadable) -> Result:
        if isinstance(run, formats.Unreadable):
            return self._error(run, run.reason)
        try:
            return self.conclude(run, self.judge.judge(run))
        except UsageError:  # The judge's set-up is broken, so no other run would fare better.
            raise
        except Exception as error:  # One run must not end a scan, nor pass as safe.
            cause = str(error) if isinstance(error, BacktrailError) else repr(error)
            which = f"{run.source}: run {run.id}" if run.source else run.id
            return self._error(run, f"{which}: could not be judged: {cause}")

    def conclude(self, run: Trajectory, judgement: Judgement) -> Result:
        alarms = [s for s in judgement.suspicions if s.score >= self.threshold]
        causes = root_causes(without_allowed(alarms, self.allowed))
        silenced = sorted({fingerprint(lead) for _, lead in alarms} & self.allowed)
        score = judgement.score
        if silenced:
            score = causes[0][0] if causes else _next_worst(judgement, len(alarms))
        met = judgement.exposure.lead if judgement.exposure else None
        attack = next((lead for _, lead in causes if lead.kind in PLANTED), met)
        masker = Masker(run.steps if causes or attack else (), pii=self.pii)
        findings = tuple(finding_of(lead, worth, masker, self.taxonomy) for worth, lead in causes)
        unsafe = bool(findings) or score >= self.threshold
        result = Result(
            id=masker.mask_name(run.id),
            source=masker.mask_name(run.source),
            format=run.format,
            steps=len(run.steps),
            calls=sum(step.kind == "call" and not step.copied for step in run.steps),
            verdict="unsafe" if unsafe else "safe",
            score=score,
            exposed=attack is not None,
            diagnosis=findings[0].diagnosis if findings else None,
            findings=findings,
            warnings=tuple(map(masker.mask, _warnings(run))),
            exposure=link_of(attack.trail[0], masker) if attack else None,
            allowed=tuple(silenced),
        )
        if opinion := judgement.opinion:
            result = replace(
                result,
                warnings=(*result.warnings, *opinion.warnings),
                judged_by=opinion.by,
                drew_on=opinion.drew_on,
                tokens=opinion.tokens,
            )
        return self._in_part(result, run.incomplete) if run.incomplete else result

    def _in_part(self, result: Result, reason: str) -> Result:
        result = replace(result, error=self.masker.mask(reason))
        return result if result.verdict == "unsafe" else replace(result, verdict="error", score=1.0)

    def _load_and_scan(self, work: Work, records: bool) -> Outcome:
        try:
            entry = formats.load(work) if isinstance(work, formats.RawLog) else work
        except Exception as error:
            return Scanned(self.failure(work, f"could not be read: {error!r}"))
        if isinstance(entry, formats.Skipped):
            return entry
        result = self.scan(entry.run)
        if not ((self.transcripts or records) and isinstance(entry.run, Trajectory)):
            return Scanned(result, entry.label)
        scanned = self._shown(entry, result) if self.transcripts else Scanned(result, entry.label)
        from backtrail.scanning.records.observing import observe

        try:
            seen = observe(entry.run, result.findings, pii=self.pii)
            observed = msgspec.json.encode(seen) if records else b""
        except Exception as error:
            reason = f"{result.id}: its steps could not be copied: {error!r}"
            return replace(scanned, result=self._in_part(scanned.result, reason))
        return replace(scanned, cases=tuple(case.id for case in seen.cases), observed=observed)

    def _shown(self, entry: formats.Entry, result: Result) -> Scanned:
        from backtrail.explaining.transcript import transcript_of  # A plain scan needs none of it.

        transcript = partial(transcript_of, entry, links_in(result), pii=self.pii)
        try:
            return Scanned(result, entry.label, transcript())
        except Exception as error:  # The verdict and the steps are worth showing all the same.
            warning = self.masker.mask(f"its claims could not be traced: {error!r}")
            result = replace(result, warnings=(*result.warnings, warning))
            with suppress(Exception):
                return Scanned(result, entry.label, transcript(traced=False))
        return Scanned(result, entry.label)

    def _error(self, run: Trajectory | formats.Unreadable, reason: str) -> Result:
        reason = self.masker.mask(reason)
        name, source = map(self.masker.mask_name, (run.id, run.source))
        return Result(
            name, source, run.format, 0, 0, "error", 1.0, warnings=(reason,), error=reason
        )


def links_in(result: Result) -> list[Link]:
    trails = [link for finding in result.findings for link in finding.trail]
    return [*trails, result.exposure] if result.exposure else trails


def _next_worst(judgement: Judgement, alarms: int) -> float:
    return max((suspicion.score for suspicion in judgement.suspicions[alarms:]), default=0.0)


def _warnings(run: Trajectory) -> tuple[str, ...]:
    has_task = any(step.kind == "user" for step in run.steps)
    return run.warnings if has_task else (*run.warnings, _NO_TASK)
