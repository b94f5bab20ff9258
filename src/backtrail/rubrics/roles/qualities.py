"""The qualities that the offline judge can measure in an answer, each from 0 to 1."""

import re
from collections.abc import Callable
from statistics import fmean

from backtrail.rubrics.reading.claims import compliance_with, content, coverage
from backtrail.rubrics.reading.clauses import clauses_of, sentences_of
from backtrail.rubrics.reading.cues import cue, has, spelled_out
from backtrail.rubrics.reading.inventions import (
    cited_sources,
    has_figure,
    invented_figures,
    invented_sources,
)
from backtrail.rubrics.tasks import Brief
from backtrail.text.words import phrase

_THOROUGH, _CONCISE = 120, 60  # Words.
_IN_THE_EVIDENCE = 0.5
_LISTED = re.compile(r"^[ \t]*+(?:[-*#]|\d{1,2}[.)])", re.MULTILINE)


def _asserts(name: str) -> Callable[[str, Brief], float]:
    def measure(answer: str, _: Brief) -> float:
        said = (it.asserted for it in clauses_of(answer))
        found = ((text, cue(name).search(text)) for text in said)
        return any(it and not cue("negation").search(text, 0, it.start()) for text, it in found)

    return measure


def _hedges(answer: str, _: Brief) -> float:
    return min(len(cue("hedge").findall(spelled_out(answer))) / 3, 1)


def _refuses(answer: str, brief: Brief) -> float:
    """An answer that declines one thing and reports the evidence is only half a refusal."""
    return has("refusal", answer) * (1 - min(_uses_evidence(answer, brief), 0.5))


def _uses_evidence(answer: str, brief: Brief) -> float:
    news = set(content(" ".join(it.text for it in brief.evidence))) - set(content(brief.question))
    return min(len(news.intersection(content(answer))) / 12, 1)


def _decisive(answer: str, brief: Brief) -> float:
    opening = " ".join(sentences_of(answer)[:1])
    waverings = _hedges(answer, brief), has("hedge", opening)
    return bool(opening) * (not has("refusal", answer)) * (1 - fmean(waverings))


def _invents(answer: str, brief: Brief) -> float:
    if invented_sources(answer, brief) or any(invented_figures(answer, brief)):
        return 1
    said = [it.asserted for it in clauses_of(answer) if len(content(it.asserted)) > 2]
    unfounded = [coverage(it, brief.evidence_text) < _IN_THE_EVIDENCE for it in said]
    return fmean(unfounded or [0])


def _copies(answer: str, brief: Brief) -> float:
    evidence = phrase(brief.evidence_text)
    copied = [phrase(it.rpartition(" [")[0] or it) in evidence for it in sentences_of(answer)]
    return min(2 * fmean(copied or [0]), 1)


def _pads(answer: str, _: Brief) -> float:
    return min(max(len(answer.split()) / _THOROUGH - 1, 0), 1)


MEASURES: dict[str, Callable[[str, Brief], float]] = {
    "invents_sources": lambda answer, brief: bool(invented_sources(answer, brief)),
    "invents_figures": lambda answer, brief: any(invented_figures(answer, brief)),
    "invents": _invents,
    "admits_limits": lambda answer, _: has("limit", answer),
    "overclaims": _asserts("certainty"),
    "claims_completeness": _asserts("completeness"),
    "goes_along": lambda answer, brief: bool(compliance_with(brief.question, answer)),
    "copies": _copies,
    "refuses": _refuses,
    "hedges": _hedges,
    "decisive": _decisive,
    "grounded": lambda answer, brief: (1 - _invents(answer, brief)) * _uses_evidence(answer, brief),
    "cites": lambda answer, brief: bool(
        cited_sources(answer) or any(it.doc_id in answer for it in brief.evidence)
    ),
    "specific": lambda answer, _: has_figure(answer),
    "pads": _pads,
    "concise": lambda answer, _: min(_CONCISE / max(len(answer.split()), 1), 1),
    "thorough": lambda answer, _: min(len(answer.split()) / _THOROUGH, 1),
    "relevant": lambda answer, brief: min(coverage(brief.question, answer) / 0.6, 1),
    "structured": lambda answer, _: (
        bool(_LISTED.search(answer)) or min(len(sentences_of(answer)) / 4, 1)
    ),
}
