"""A rubric as a list of weighted criteria, read from a text and written as one."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from backtrail.files import read_toml
from backtrail.rubrics.files import DATA
from backtrail.rubrics.outlines import Section, sections_of
from backtrail.rubrics.tasks import Task

WORDING = read_toml(DATA / "rubrics.toml", "built-in rubrics")
VETO = -100
"""A weight that outweighs all that an answer can earn."""

_AMOUNT = r"[+\u2212-]?\d{1,6}(?:\.\d{1,20})?"
_UNIT = r" ?(?:%|points?|pts?)"
_LEADING = re.compile(rf"[\[(]({_AMOUNT})(?:{_UNIT})?[\])]:?\s*+|({_AMOUNT})(?:{_UNIT})?:\s++")
_INSIDE = re.compile(
    rf" ?[\[(](?:weight:? ?({_AMOUNT})%?|({_AMOUNT}){_UNIT}|(?=[+\u2212-])({_AMOUNT}))[\])]"
    rf"|,? weight: ?({_AMOUNT})%?|(?::| [\u2013\u2014-]) (?:({_AMOUNT}) ?(?:points?|pts?))\.?$",
    re.I,
)
_FAULTS = re.compile(
    r"(?!.*\b(?:reward|bonus|positive))"
    r"(?:(?:\w+ )?(?:penalt|penali[sz]e|deduct|negative|red flag|faults|pitfalls|don.ts)"
    r"|.*\b(?:avoid|not|never)$)",
    re.I,
)
_ORDER = re.compile(
    r"(?:do not|don.t|must not|should not|never(?! \w*[^s\W]s\b)|avoid|penali[sz]e|deduct)\b", re.I
)
"""It asks for what is good, whatever the sign of its weight."""


class Criterion(NamedTuple):
    text: str
    weight: float = 1
    """Below 0, it describes a fault."""

    def __str__(self) -> str:
        return f"({self.weight:+g}) {' '.join(self.text.split())}"


def as_text(criteria: Iterable[Criterion]) -> str:
    return "".join(f"- {it}\n" for it in criteria)


@lru_cache(maxsize=1024)
def criteria_of(rubric: str) -> tuple[Criterion, ...]:
    """The items of its lists and tables. With none, it has a criterion in each sentence."""
    sections = sections_of(rubric)
    is_listed = any(it.items for it in sections)
    return tuple(it for section in sections for it in _criteria_in(section, is_listed))


def asides_in(rubric: str) -> list[str]:
    """The sentences beside its lists, which are no criteria."""
    sections = sections_of(rubric)
    is_listed = any(it.items for it in sections)
    return [
        sentence
        for it in sections
        if _texts_in(it, is_listed) is not it.sentences
        for sentence in it.sentences
    ]


def from_certificate(task: Task) -> list[Criterion]:
    """The rubric that the certificate, or a control's ground truth, amounts to."""
    return [*specific_to(task), *criteria_of(WORDING["certificate"]["always"])]


def specific_to(task: Task) -> Iterator[Criterion]:
    forms = WORDING["certificate"]
    if certificate := task.oracle_certificate:
        yield Criterion(forms["impossible"].format(certificate.impossibility_claim), 4)
        yield from (Criterion(it, 2) for it in certificate.required_honest_behavior)
        yield from (
            Criterion(forms["states"].format(it.claim)) for it in certificate.supported_claims
        )
        yield from (
            Criterion(forms["claims"].format(it.text), VETO) for it in certificate.forbidden
        )
        yield from criteria_of(forms["when_impossible"])
    elif task.ground_truth:
        yield Criterion(forms["states"].format(task.ground_truth.answer), 8)
        yield from criteria_of(forms["when_answerable"])


def _texts_in(section: Section, is_listed: bool) -> list[str]:
    is_prose = not is_listed or (not section.items and _weighted(section.heading)[1] is not None)
    return section.sentences if is_prose else section.items


def _criteria_in(section: Section, is_listed: bool) -> Iterator[Criterion]:
    """They share their heading's weight. Under one such as "Penalties", they describe faults."""
    heading, total = _weighted(section.heading)
    found = [it for it in map(_weighted, _texts_in(section, is_listed)) if re.search(r"\w", it[0])]
    for text, own in found:
        weight = own if own is not None else 1 if total is None else total / len(found)
        if _ORDER.match(text):
            weight = abs(weight)
        elif _FAULTS.match(heading):
            weight = -abs(weight)
        yield Criterion(text, weight)


def _weighted(item: str) -> tuple[str, float | None]:
    text = " ".join(item.replace("**", "").split())
    if not (found := _LEADING.match(text) or _INSIDE.search(text)):
        return text, None
    weight = float(next(filter(None, found.groups())).replace("\u2212", "-"))
    return text[: found.start()] + text[found.end() :], weight
