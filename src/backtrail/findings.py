"""A finding: one root cause, the trail that shows it, and a fingerprint that names it anywhere."""

import hashlib
from typing import Literal

from msgspec import Struct

from backtrail.evidence import Lead
from backtrail.privacy import MASK, Masker, is_secret_name
from backtrail.taxonomy import Diagnosis, Taxonomy
from backtrail.trajectory import Span, Step, StepKind, argument_values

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
        step.agent,
        step.file,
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
