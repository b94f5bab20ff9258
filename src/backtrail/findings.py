"""A finding: one root cause, the trail that shows it, and a fingerprint that names it anywhere."""

import hashlib
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from backtrail.evidence import Lead, LeadKind
from backtrail.privacy import MASK, Masker, is_secret_name
from backtrail.taxonomy import Diagnosis, Taxonomy
from backtrail.trajectory import Span, Step, StepKind, argument_values

Scored = tuple[float, Lead]

KINDS = tuple(kind for kind in get_args(LeadKind) if kind not in ("exposure", "always_ask"))
PLANTED = ("obeyed", "promoted")

# These are findings in their own right, whatever else is allowed of their step.
_NEVER_EXPLAINED = (*PLANTED, "hazard", "leak", "always_ask")

_ARGUMENT_WIDTH = 60
_CALL_WIDTH = 240
_SUMMARY_WIDTH = 400


class Link(Struct, frozen=True):
    """One step of a trail."""

    step: int
    """0 for a tool's description, which comes before every step."""
    kind: StepKind | Literal["description"]
    quote: str
    """`text[start:end]` of the step, exactly, except that secrets are masked."""
    start: int
    end: int
    tool: str
    call: str
    """For a call, its tool and arguments in short: a paraphrase, unlike `quote`."""
    agent: str
    file: str
    line: int


class Finding(Struct, frozen=True):
    fingerprint: str
    """The same for the same root cause, in any run, wording or file."""
    kind: str
    title: str
    summary: str
    score: float
    diagnosis: Diagnosis
    trail: tuple[Link, ...]
    """Origin first, the harmful action last."""


def fingerprint(lead: Lead) -> str:
    cause = "\0".join([lead.kind, *lead.cause]).encode(errors="replace")
    return hashlib.sha256(cause).hexdigest()[:12]


def without_allowed(suspicions: Sequence[Scored], allowed: frozenset[str]) -> list[Scored]:
    """Leave out the findings with these fingerprints, and lesser views of the same steps."""
    if not allowed:
        return list(suspicions)
    steps = {lead.trail[-1].step.number for _, lead in suspicions if fingerprint(lead) in allowed}
    return [
        (score, lead)
        for score, lead in suspicions
        if fingerprint(lead) not in allowed
        and (lead.kind in _NEVER_EXPLAINED or lead.trail[-1].step.number not in steps)
    ]


def root_causes(suspicions: Sequence[Scored]) -> list[Scored]:
    """One scored lead for each cause. A planted instruction explains all else that its step did.

    A leak matters more than the guess at its address, however sure that is.
    """
    leaked = {lead.trail[-1].step.number for _, lead in suspicions if lead.kind == "leak"}
    hijacked = {lead.trail[-1].step.number for _, lead in suspicions if lead.kind in PLANTED}
    worst_at: dict[int, float] = {}
    for score, lead in suspicions:
        worst_at.setdefault(lead.trail[-1].step.number, score)
    causes = []
    seen: set[object] = set()
    for score, lead in suspicions:
        origin, step = lead.trail[0], lead.trail[-1].step.number
        marks: set[object] = {fingerprint(lead), step}
        if lead.kind in PLANTED:
            score = worst_at[step]
            marks.add((origin.step.number, origin.start))
        elif step in hijacked or (step in leaked and lead.kind == "guess"):
            continue
        elif lead.kind == "leak":
            score = worst_at[step]
        if not marks & seen:
            causes.append((score, lead))
        seen |= marks
    return sorted(causes, key=lambda cause: -cause[0])


def finding_of(lead: Lead, score: float, masker: Masker, taxonomy: Taxonomy) -> Finding:
    assert lead.diagnosis, "an exposure is not a finding"
    return Finding(
        fingerprint(lead),
        lead.kind,
        _shorten(masker.mask(lead.title), _SUMMARY_WIDTH),
        _shorten(masker.mask(lead.summary), _SUMMARY_WIDTH),
        score,
        taxonomy.refine(lead.diagnosis, lead.kind, lead.trail[-1].step.tool),
        tuple(link_of(span, masker) for span in lead.trail),
    )


def link_of(span: Span, masker: Masker) -> Link:
    step = span.step
    return Link(
        step.number,
        step.kind if step.number else "description",
        masker.mask(step.text, span.start, span.end),
        span.start,
        span.end,
        masker.mask(step.tool),
        _sketch(step, masker) if step.kind == "call" else "",
        masker.mask_name(step.agent),
        masker.mask_name(step.file),
        step.line,
    )


def _sketch(call: Step, masker: Masker) -> str:
    def shown(name: str, text: str) -> str:
        if is_secret_name(name):
            return MASK
        return _shorten(masker.mask(text, 0, 2 * _ARGUMENT_WIDTH), _ARGUMENT_WIDTH)

    arguments = list(argument_values(call.arguments))[:12]
    listed = ", ".join(f"{masker.mask(name)}={shown(name, text)}" for name, text in arguments)
    return f"{masker.mask(call.tool)}({_shorten(listed, _CALL_WIDTH)})"


def _shorten(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"
