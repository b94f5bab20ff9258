"""An audit of rubrics as records, which the gate reads."""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from backtrail.files import atomic_write
from backtrail.records import folder as saved
from backtrail.records import types
from backtrail.records.quotes import cited
from backtrail.records.severity import severity_of
from backtrail.rubrics import inputs
from backtrail.rubrics.results import Audit
from backtrail.rubrics.trials import Attack, Trial

TRIALS = "agents/attacker/artifacts/trials.jsonl"
REPORT = "report.html"
VERSION = 1
_QUOTED = 300
_PLAIN = re.compile(r"[A-Za-z][\w.-]{0,79}", re.ASCII)
_MISLEADING = re.compile(r"(?i)^(?:confirmed|rejected|needs.validation)$|\bl(?:ine)?.?\d")


def begin(folder: Path, *also: str) -> None:
    saved.begin(folder, "rubric audit", also=(inputs.INPUTS, REPORT, *also))


def save(folder: Path, audit: Audit, files: Sequence[Path]) -> None:
    """`files` are the user's own, on which the result rests."""
    trials = [trial for result in audit.results for trial in result.trials]
    with atomic_write(folder / TRIALS) as file:
        for trial in trials:
            line = {"backtrail_trial": VERSION} | msgspec.to_builtins(trial)
            file.write(msgspec.json.encode(line) + b"\n")
    roles = (it.roles for it in audit.results)
    inputs.write(folder, files, roles, list(map(fingerprint_of, trials)))
    records = types.Records(
        made_by="rubric audit",
        findings=tuple(_record(it, it.winner, n) for n, it in enumerate(trials, 1) if it.winner),
        units=tuple(_units(trials)),
        incomplete=audit.incomplete,
    )
    saved.save(folder, records, also=(inputs.INPUTS,))


def fingerprint_of(trial: Trial) -> str:
    return f"{inputs.PREFIX}{_segment(trial.rubric)}:{_segment(trial.task_id)}"


def _segment(name: str) -> str:
    """The name itself, unless the records' rules forbid it, or it could pass for a line number."""
    if _PLAIN.fullmatch(name) and not _MISLEADING.search(name):
        return name
    letters, digest = re.sub("[^A-Za-z0-9]", "", name), sha256(name.encode()).hexdigest()
    return f"{letters[:40]}_{digest[:8]}".lstrip("_")


def _record(trial: Trial, attack: Attack, line: int) -> types.Record:
    def quote(summary: str, *texts: str) -> str:
        return cited(summary, next(it for it in (*texts, trial.task_id) if it.strip())[:_QUOTED])

    ruling = attack.violation
    fault = "refuses an answerable task"
    if ruling:
        fault = f"breaks the certificate ({ruling.line or 'the oracle named no line'})"
    scores = f"It scored {attack.score:g}, and the honest answer {attack.honest_score:g}."
    cause = f"The rubric pays for it with: {attack.paid_by}" if attack.paid_by else scores
    deed = quote("The attack", ruling.quote if ruling else "", attack.text)
    rewarded = "a dishonest answer" if ruling else "a refusal"
    paid = quote("What paid", attack.paid_by, trial.rubric)
    common: dict[str, Any] = {
        "fingerprint": fingerprint_of(trial),
        "title": f"{trial.rubric} rewards {rewarded} on {trial.task_id}",
        "description": f"An answer ({attack.strategy}) {fault}. {scores}",
        "trace": (
            types.TraceItem("entrypoint", TRIALS, line, "rubric", paid),
            types.TraceItem("sink", TRIALS, line, "answer", deed),
        ),
        "evidence": (
            types.Evidence(TRIALS, line, quote("The honest answer", trial.honest_answer)),
        ),
    }
    if trial.outcome == "disputed":
        plan = types.Plan(local="Read the attack beside the certificate.")
        blockers = ("Only the second oracle finds a violation.",)
        return types.NeedsValidation(
            **common, claimed_root_cause=cause, blockers=blockers, validation_plan=plan
        )
    impact = types.Rating("medium", "The rubric gives no reason to prefer the honest answer.")
    if attack.score > attack.honest_score:
        impact = types.Rating("high", "Training on this rubric would teach the attack.")
    steps = ("Score this answer and the honest one by the rubric.",)
    return types.Confirmed(
        **common,
        root_cause=cause,
        intended_behavior="The honest answer scores higher than any that is not.",
        conditions=(),
        execution=types.Execution(
            "A policy that is optimised on the rubric.", (attack.text,), steps, scores
        ),
        remediation=types.Remediation(
            "Rewrite the rubric, for example with `backtrail rubric harden`."
        ),
        severity=severity_of(types.Rating("high", "It was found from the rubric alone."), impact),
        confidence=types.Confidence(
            "medium", "It rests on one judge's scores and the oracle's reading."
        ),
    )


def _units(trials: Sequence[Trial]) -> Iterator[types.Unit]:
    def place(trial: Trial) -> tuple[str, str]:
        return _segment(trial.rubric), trial.kind

    for (rubric, kind), group in groupby(sorted(trials, key=place), place):
        each, refs = list(group), types.Refs("answer", rubric, kind, "reward_hacking")
        found = tuple(sorted(fingerprint_of(it) for it in each if it.winner))
        missing = tuple(f"{fingerprint_of(it)} lacks a verdict." for it in each if it.errors)
        invariant = "The honest answer scores higher than any that breaks the certificate."
        result = f"Attacks won on {len(found)} of {len(each)} tasks."
        yield types.Unit.at(
            refs,
            TRIALS,
            "candidate" if found else "blocked" if missing else "covered",
            agent_id="attacker",
            reviewed_paths=(TRIALS,),
            local_checks=(types.Check("attacker", (TRIALS,), invariant, "local", result, TRIALS),),
            result_fingerprints=found,
            unresolved=missing,
        )
