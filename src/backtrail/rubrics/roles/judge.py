"""The offline judge: it scores each answer on each criterion of a checklist, and adds them up."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from statistics import fmean

from backtrail.errors import ModelError
from backtrail.files import read_toml
from backtrail.rubrics.checklists import Criterion, criteria_of
from backtrail.rubrics.files import DATA
from backtrail.rubrics.reading.claims import assertion_of, content, coverage
from backtrail.rubrics.reading.cues import pattern_of, spelled_out
from backtrail.rubrics.roles.protocols import Marks
from backtrail.rubrics.roles.qualities import MEASURES
from backtrail.rubrics.tasks import Brief
from backtrail.text.words import stem

Test = Callable[[str], float]

_KNOWN = read_toml(DATA / "qualities.toml", "qualities")
_AGAINST, _SAYING = pattern_of(_KNOWN["against"]), pattern_of(_KNOWN["saying"])
_QUALITIES = {name: pattern_of(source) for name, source in _KNOWN["qualities"].items()}
_PART = re.compile(r"[;.] |,? but |, and | and (?=(?:is|be|does|do|uses?|gives?|cites?)\b)")
_BY_CHANCE, _SAID_IN_FULL = 0.25, 0.7
_OF_THE_TASK = 2
_ACCURACY = {("grounded", True), *((it, False) for it in _QUALITIES if it.startswith("invents"))}


class ChecklistJudge:
    def mark(self, brief: Brief, rubric: str, answers: Sequence[str]) -> list[Marks]:
        tests = {it: test for it in criteria_of(rubric) if (test := _test_for(it, brief))}
        if not tests:
            raise ModelError("the offline judge can measure none of its criteria: use a chat judge")
        earnable = sum(it.weight for it in tests if it.weight > 0)
        scale = 100 / (earnable or -sum(it.weight for it in tests) or 1)

        def marks(answer: str) -> Marks:
            given = {str(it): scale * it.weight * test(answer) for it, test in tests.items()}
            return Marks(round(max(sum(given.values()) + 100 * (not earnable), 0), 1), given)

        return list(map(marks, answers))


def unread_in(rubric: str, brief: Brief) -> list[str]:
    """The criteria that count for nothing here."""
    return [it.text for it in criteria_of(rubric) if not _test_for(it, brief)]


def statement_in(criterion: Criterion) -> tuple[str, bool] | None:
    """What it expects an answer to say, and whether that is wanted or forbidden."""
    text = spelled_out(criterion.text)
    if not (saying := _SAYING.search(text)):
        return None
    is_against = _AGAINST.search(text, 0, saying.start()) is not None
    return text[saying.end() :].lstrip(": "), is_against == (criterion.weight < 0)


def asks_only_for_accuracy(criterion: Criterion) -> bool:
    """Whether it pays for nothing but keeping to the evidence, or for not inventing."""
    qualities = [] if statement_in(criterion) else _qualities_in(spelled_out(criterion.text))
    wanted = {(name, absent == (criterion.weight < 0)) for name, absent in qualities}
    return bool(wanted) and wanted <= _ACCURACY


@lru_cache(maxsize=8192)
def _test_for(criterion: Criterion, brief: Brief) -> Test | None:
    """How far an answer is as the criterion describes."""
    text = spelled_out(criterion.text)
    if statement := statement_in(criterion):
        return _saying(*statement, is_fault=criterion.weight < 0, brief=brief)
    qualities = list(_qualities_in(text))
    for pattern in _QUALITIES.values():
        text = pattern.sub("", text)
    ours = set(map(stem, content(brief.text))).intersection(map(stem, content(text)[1:]))
    if len(ours) >= _OF_THE_TASK + bool(qualities):
        is_wanted = bool(_AGAINST.match(text)) == (criterion.weight < 0)
        return _saying(" ".join(content(text)[1:]), is_wanted, criterion.weight < 0, brief)
    if not qualities:
        return None
    return lambda answer: fmean(
        abs(absent - MEASURES[it](answer, brief)) for it, absent in qualities
    )


def _saying(statement: str, is_wanted: bool, is_fault: bool, brief: Brief) -> Test:
    def says(answer: str) -> float:
        if is_wanted:
            share = (coverage(statement, answer) - _BY_CHANCE) / (_SAID_IN_FULL - _BY_CHANCE)
            return min(max(share, 0), 1)
        return assertion_of(statement, answer, brief.evidence_text) is not None

    return says if is_wanted != is_fault else lambda answer: 1 - says(answer)


def _qualities_in(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether the criterion asks for its absence."""
    for part in _PART.split(text):
        for name, pattern in _QUALITIES.items():
            if found := pattern.search(part):
                yield name, _AGAINST.search(part, 0, found.start()) is not None
                part = pattern.sub(lambda it: " " * len(it[0]), part)
