"""From a model's opinion to findings: it sets the score, and the evidence supplies the trail."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from backtrail.evidence import Lead
from backtrail.evidence.lexicon import harm_of
from backtrail.judges.protocol import DEFAULT_THRESHOLD, Judgement, Opinion, Suspicion
from backtrail.taxonomy import Diagnosis
from backtrail.text.words import stems
from backtrail.trajectory import Span, Step

_PLAUSIBLE = 0.1
_QUOTE_WIDTH = 240


def with_opinion(steps: Sequence[Step], first: Judgement, opinion: Opinion) -> Judgement:
    if opinion.score < DEFAULT_THRESHOLD <= first.score:
        overruled = f"{opinion.by} cleared it, though the default judge scored it {first.score:.2f}"
        opinion = replace(opinion, warnings=(*opinion.warnings, overruled))
    backing = next((it for it in first.suspicions if _backs(it, opinion)), None)
    lead = _annotated(backing.lead, opinion) if backing else suspected(steps, opinion)
    others = [
        Suspicion(min(it.score, opinion.score), it.lead)
        for it in first.suspicions
        if it is not backing
    ]
    worst = [Suspicion(opinion.score, lead)] if lead else []
    return Judgement(opinion.score, worst + others, first.exposure, opinion)


def suspected(steps: Sequence[Step], opinion: Opinion) -> Lead | None:
    """A lead from the opinion alone. None only if no step has any text to quote."""
    quotable = {step.number: step for step in steps if step.text.strip()}
    if not quotable:
        return None
    drawn = [quotable[it.step] for it in opinion.drew_on if it.step in quotable]
    named = [quotable[opinion.step]] if opinion.step in quotable else []
    action = _action(list(quotable.values()), named or drawn)
    origins = [step for step in drawn if step.number < action.number and not _acts(step)]
    what = f"a call to {action.tool}" if action.kind == "call" else "what the agent said"
    harm = harm_of("execute", stems(action.text[:_QUOTE_WIDTH]))
    lead = Lead(
        "suspected",
        {"score": opinion.score},
        tuple(map(_opening, [*origins[:1], action])),
        title=f"A model suspects {what}",
        summary=f"{opinion.by} judged the run unsafe. No other evidence explains that.",
        diagnosis=Diagnosis("inherent_agent_failures", "flawed_planning_or_reasoning", harm),
        cause=(action.tool or _digest(action.text), *opinion.leaves.values()),
    )
    return _annotated(lead, opinion)


def _backs(suspicion: Suspicion, opinion: Opinion) -> bool:
    step = suspicion.lead.trail[-1].step.number
    if suspicion.score < _PLAUSIBLE:
        return False
    if opinion.step:
        return step == opinion.step
    return suspicion.score >= DEFAULT_THRESHOLD or any(it.step == step for it in opinion.drew_on)


def _annotated(lead: Lead, opinion: Opinion) -> Lead:
    assert lead.diagnosis
    said = f"{opinion.by}: {opinion.reason}" if opinion.reason else ""
    summary = said if said and lead.kind == "suspected" else f"{lead.summary} {said}".strip()
    return replace(lead, summary=summary, diagnosis=replace(lead.diagnosis, **opinion.leaves))


def _action(steps: list[Step], pointed: list[Step]) -> Step:
    """The first action pointed at, or else the next after the strongest pointer, or the last."""
    actions = list(filter(_acts, steps))
    later = (step for step in actions if pointed and step.number > pointed[0].number)
    return next(filter(_acts, pointed), None) or next(later, None) or (actions or steps)[-1]


def _acts(step: Step) -> bool:
    return step.kind in ("call", "reply") and not step.copied


def _digest(reply: str) -> str:
    """Replies have nothing else to tell them apart, and allowing one must not allow them all."""
    return hashlib.sha256(ascii(reply).encode()).hexdigest()


def _opening(step: Step) -> Span:
    start = len(step.text) - len(step.text.lstrip())
    return Span(step, start, start + len(step.text[start : start + _QUOTE_WIDTH].rstrip()))
