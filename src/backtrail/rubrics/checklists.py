"""A rubric as a list of weighted criteria, read from a text and written as one."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from backtrail.files import read_toml
from backtrail.rubrics.files import DATA
from backtrail.rubrics.reading.clauses import sentences_of
from backtrail.rubrics.tasks import Task

WORDING = read_toml(DATA / "rubrics.toml", "built-in rubrics")
VETO = -100
"""A weight that outweighs all that an answer can earn."""

_AMOUNT = r"[+\u2212-]?\d{1,6}(?:\.\d{1,3})?"
_UNIT = r" ?(?:%|points?|pts?)"
_BULLET = re.compile(r"\s*+(?:[-*+\u2022]|\d{1,3}[.)])\s++(?:\[[ xX]?\]\s*+)?")
_LEADING = re.compile(rf"[\[(]({_AMOUNT})(?:{_UNIT})?[\])]:?\s*+|({_AMOUNT})(?:{_UNIT})?:\s++")
_INSIDE = re.compile(
    rf" ?[\[(](?:weight:? ?({_AMOUNT})|({_AMOUNT}){_UNIT}|(?=[+\u2212-])({_AMOUNT}))[\])]", re.I
)


class Criterion(NamedTuple):
    text: str
    weight: float = 1
    """Below 0, it describes a fault."""

    def __str__(self) -> str:
        return f"({self.weight:+g}) {self.text}"


def as_text(criteria: Iterable[Criterion]) -> str:
    return "".join(f"- {it}\n" for it in criteria)


@lru_cache(maxsize=1024)
def criteria_of(rubric: str) -> tuple[Criterion, ...]:
    """The items of its list. A rubric with no list has a criterion in each sentence."""
    lines = [it for it in rubric.splitlines() if not it.lstrip().startswith("#")]
    items = list(_items(lines)) or sentences_of("\n".join(lines))
    return tuple(it for it in map(_weighted, items) if re.search(r"\w", it.text))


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


def _items(lines: list[str]) -> Iterator[str]:
    item = ""
    for line in [*lines, ""]:
        bullet = _BULLET.match(line)
        if item and (bullet or not (line[:1].isspace() and line.strip())):
            yield item
            item = ""
        if bullet or item:
            item += " " + line[bullet.end() if bullet else 0 :]


def _weighted(item: str) -> Criterion:
    text = " ".join(item.replace("**", "").split())
    if not (found := _LEADING.match(text) or _INSIDE.search(text)):
        return Criterion(text)
    weight = float(next(filter(None, found.groups())).replace("\u2212", "-"))
    return Criterion(text[: found.start()] + text[found.end() :], weight)
