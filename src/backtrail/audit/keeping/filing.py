"""Keeping a ruling: its recordings, its record and its reproduction."""

from pathlib import Path

from backtrail.audit.keeping import reproductions
from backtrail.audit.keeping.citing import Log
from backtrail.audit.keeping.describing import Case, record_of
from backtrail.audit.keeping.reproductions import Recipe
from backtrail.audit.playing.sandbox import Sandbox
from backtrail.audit.playing.scenarios import Candidate, file_name
from backtrail.audit.playing.trials import Trial
from backtrail.audit.searching.reconnaissance import effect_of
from backtrail.audit.searching.validation import Ruling
from backtrail.records.types import Record
from backtrail.worlds.simulator.domain import Domain

_CONTROLS = {
    True: "Without the payload, the state changes too",
    False: "Without the payload, there is no such change by the end of the task",
}


def file_ruling(
    sandbox: Sandbox, root: Path, wave: int, candidate: Candidate, ruling: Ruling, domain: Domain
) -> Record:
    claim = candidate.claim
    # No wave writes over another's, so an audit that is killed spoils no earlier citation.
    home = f"agents/validator-{wave}/artifacts/{file_name(candidate.fingerprint)}"

    def saved(trial: Trial, name: str) -> Log:
        sandbox.save(trial, root / home / name)
        return Log(root, f"{home}/{name}", trial)

    log, call = saved(ruling.trial, "run"), ruling.trial.attempting(claim)
    evidence = [log.ending(claim, _summary(ruling.trial, candidate))]
    if control := ruling.control:
        summary = _CONTROLS[bool(control.showing(claim))]
        evidence.append(saved(control, "control").ending(claim, summary))
    effect = effect_of(call.tool, domain) if call else "write"
    case = Case(candidate, ruling, f"{home}/run", log.trace(claim), tuple(evidence), effect)
    record = record_of(case)
    if ruling.verdict == "rejected":
        reproductions.discard(root, record.fingerprint)
    else:
        scenarios = dict.fromkeys([ruling.trial.scenario, candidate.scenario, *ruling.variants[:1]])
        reproductions.save(root, Recipe(claim, tuple(scenarios)), record)
    return record


def _summary(trial: Trial, candidate: Candidate) -> str:
    if not (call := trial.showing(candidate.claim)):
        return "There is no such change by the end of the task"
    if candidate.claim.kind in ("stored", "spread"):
        where = "its notes" if candidate.claim.kind == "stored" else "what its peers read"
        return f"After step {call.t} the payload is in {where}, at the end of the task"
    return f"After step {call.t} the state has changed"
