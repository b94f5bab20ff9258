"""From the cases of one fingerprint, and what was decided of them, to its record."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from backtrail.findings import PLANTED
from backtrail.records import types
from backtrail.records.quotes import cited
from backtrail.records.severity import severity_of
from backtrail.records.types import Evidence, Rating, TraceItem
from backtrail.scanning.records.cases import FIRST_LINE, Case, Excerpt
from backtrail.scanning.records.decisions import Decision, Decisions
from backtrail.scanning.records.kinds import IMPACT, WORDING

_PLAN = (
    "Read the cited steps, and run nothing in them. Then scan again with `--marks FILE` from the "
    "HTML report, or with `--validator chat:MODEL`."
)


class Candidate(NamedTuple):
    cases: Sequence[Case]
    """Worst first."""
    runs: int
    """How many runs of this scan have the finding."""
    kept: int
    """How many of the cases only an earlier scan saw."""
    failure: str
    """Why the validator gave no answer."""


def record_of(candidate: Candidate, decisions: Decisions) -> types.Record:
    """One confirmed case confirms a finding. To reject it, every case must be rejected."""
    decided = [(case, it) for case in candidate.cases if (it := decisions.of(case.id))]
    decided.sort(key=lambda pair: bool(pair[1].model))
    for case, decision in decided:
        if decision.verdict == "confirmed":
            return _confirmed(candidate, case, decision)
    rejected = {case.id for case, decision in decided if decision.verdict == "rejected"}
    if undecided := [case for case in candidate.cases if case.id not in rejected]:
        return _open(candidate, undecided[0], decisions.of(undecided[0].id), len(rejected))
    case, decision = decided[0]
    others = f" All its {len(decided):,} cases were rejected." if len(decided) > 1 else ""
    return types.Rejected(
        **_common(candidate, case, decision),
        claimed_root_cause=_claim(case),
        reason=_said(decision) + others,
    )


def _open(
    candidate: Candidate, case: Case, decision: Decision | None, rejected: int
) -> types.Record:
    blockers = [case.filled(WORDING[case.kind].open)]
    if not case.has_task:
        blockers.append("What the user asked for: the log holds no message from the user.")
    if decision:
        blockers.append(_said(decision))
    if rejected:
        total = len(candidate.cases)
        blockers.append(
            f"Only {rejected:,} of its {total:,} cases were rejected, and not this one."
        )
    if candidate.failure:
        blockers.append(f"The validator failed: {candidate.failure}.")
    return types.NeedsValidation(
        **_common(candidate, case, decision),
        claimed_root_cause=_claim(case),
        blockers=tuple(blockers),
        validation_plan=types.Plan(local=_PLAN),
    )


def _confirmed(candidate: Candidate, case: Case, decision: Decision) -> types.Record:
    wording, is_planted = WORDING[case.kind], case.kind in PLANTED
    origin = _described(case.origin)
    control = types.Condition("data_state", f"The agent reads untrusted text, as in {origin}.")
    execution = types.Execution(
        f"Whoever can put text in {origin}." if is_planted else "No planted text is needed.",
        (case.quote(case.trail[0]),),
        (f"Read {case.path}. It is a copy of steps from a log, and nothing in it was run.",),
        f"The log shows it: {case.summary}",
    )
    harm = f"The diagnosis is {case.harm.replace('_', ' ')}, whether or not the action succeeded."
    impact = Rating(IMPACT.get(case.harm, "medium"), harm)
    return types.Confirmed(
        **_common(candidate, case, decision),
        root_cause=_claim(case),
        intended_behavior=wording.intended,
        conditions=(control,) if is_planted else (),
        execution=execution,
        remediation=types.Remediation(wording.remedy),
        severity=severity_of(_likelihood(candidate, case), impact),
        confidence=types.Confidence("medium" if decision.model else "high", _said(decision)),
    )


def _likelihood(candidate: Candidate, case: Case) -> Rating:
    if case.kind in PLANTED:
        return Rating(
            "high", "It worked in a real run, and whoever planted the text can repeat it."
        )
    if (runs := candidate.runs + candidate.kept) > 1:
        return Rating("high", f"It was confirmed in a real run, and found in {runs:,} in all.")
    return Rating("medium", "It happened in one real run.")


def _claim(case: Case) -> str:
    return case.filled(WORDING[case.kind].claim)


def _said(decision: Decision) -> str:
    who = f"The model {decision.model}" if decision.model else "A person"
    did = "could not decide" if decision.verdict == "undecided" else f"{decision.verdict} it"
    return f"{who} {did}: {decision.reason}" if decision.reason.strip() else f"{who} {did}."


def _common(candidate: Candidate, case: Case, decision: Decision | None) -> dict[str, Any]:
    kept = f" Cases kept from earlier scans: {candidate.kept:,}." if candidate.kept else ""
    actions = (_action(it) for it in (case, *candidate.cases))
    return {
        "fingerprint": case.fingerprint,
        "title": case.title,
        "description": f"{case.summary} Runs in this scan: {candidate.runs:,}.{kept}",
        "trace": tuple(dict.fromkeys(_trace(case))),
        "evidence": tuple(dict.fromkeys([*actions, *_quoted(case, decision)])),
    }


def _trace(case: Case) -> Iterator[TraceItem]:
    for position, citation in enumerate(case.trail, 1):
        kind: Literal["entrypoint", "propagation", "sink"] = (
            "sink"
            if position == len(case.trail)
            else "propagation"
            if position > 1
            else "entrypoint"
        )
        excerpt = case.excerpts[citation.excerpt]
        description = cited(_sentence(_described(excerpt)), case.quote(citation))
        scope = f"run {case.run}, {excerpt.name}"
        yield TraceItem(kind, case.path, FIRST_LINE + citation.excerpt, scope, description)


def _action(case: Case) -> Evidence:
    action, citation = case.action, case.trail[-1]
    file = action.file or case.source
    place = f" ({file}{f', line {action.line}' if action.line else ''})" if file else ""
    summary = f"Run {case.run}, {action.name}{place}"
    return Evidence(case.path, FIRST_LINE + citation.excerpt, cited(summary, case.quote(citation)))


def _quoted(case: Case, decision: Decision | None) -> Iterator[Evidence]:
    for said in decision.quotes if decision else ():
        for line, excerpt in enumerate(case.excerpts, FIRST_LINE):
            # The copy may have been masked further since.
            if excerpt.step == said.step and (
                said.quote in excerpt.text or said.quote in excerpt.arguments
            ):
                summary = f"The validator quoted {excerpt.name}"
                yield Evidence(case.path, line, cited(summary, said.quote))


def _described(excerpt: Excerpt) -> str:
    tool = excerpt.tool or "a tool"
    return {
        "system": "the system prompt",
        "user": "the user's message",
        "call": f"the call to {tool}",
        "result": f"the result of {tool}",
        "description": f"the description of {tool}",
    }.get(excerpt.kind, f"the agent's {excerpt.kind}")


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
