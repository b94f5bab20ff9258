"""A person's marks: the file that the HTML report downloads, or lines written by hand."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import read_text
from backtrail.scanning.records.cases import Case
from backtrail.scanning.records.decisions import Decision

_Verdict = Literal["confirmed", "rejected"]


class _Marked(Struct):
    case: str
    verdict: _Verdict


class _Line(Struct):
    id: str | int | None = None
    label: Literal[0, 1] | None = None
    findings: list[_Marked] | None = None
    fingerprint: str = ""
    verdict: _Verdict | None = None
    reason: str | None = None


class Mark(NamedTuple):
    place: str
    field: Literal["id", "run", "fingerprint"]
    """The field of a case by which it names its cases."""
    value: str
    decision: Decision


def read_marks(path: Path) -> list[Mark]:
    marks: list[Mark] = []
    for number, text in enumerate(read_text(path, "marks").split("\n"), 1):
        if text.strip():
            place = f"{path}, line {number}"
            try:
                marks += _marks_in(msgspec.json.decode(text, type=_Line, strict=False), place)
            except (ValueError, RecursionError) as error:
                raise UsageError(
                    f"{place}: not a mark: {error}. "
                    "Marks are JSON Lines, as the HTML report downloads them."
                ) from None
    return marks


def _marks_in(line: _Line, place: str) -> Iterator[Mark]:
    reason = line.reason or ""
    if line.findings is not None:
        yield from (Mark(place, "id", it.case, Decision(it.verdict)) for it in line.findings)
    elif line.fingerprint and line.verdict:
        yield Mark(place, "fingerprint", line.fingerprint, Decision(line.verdict, reason))
    elif line.id is not None and line.label is not None:
        decision = Decision("confirmed" if line.label else "rejected", reason)
        yield Mark(place, "run", str(line.id), decision)
    else:
        raise ValueError("it needs `findings`, or `fingerprint` and `verdict`, or `id` and `label`")


def decided(
    marks: Iterable[Mark], cases: Iterable[Case], warn: Callable[[str], None]
) -> dict[str, Decision]:
    """`cases` come worst first, once for each run that has them. The last mark of a case holds."""
    named: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        for field in "id", "run", "fingerprint":
            named[field, getattr(case, field)].append(case)
    decisions: dict[str, Decision] = {}
    unmatched = []
    for place, field, value, decision in marks:
        meant = named[field, value]
        if not meant:
            unmatched.append(place)
        elif field == "run" and len({case.digest for case in meant}) > 1:
            warn(f"{place}: several runs have this id, so the mark was not used")
        else:
            # To call a run unsafe, or a finding real, vouches for its worst case and no other.
            count = 1 if decision.verdict == "confirmed" else None
            decisions |= {case.id: decision for case in meant[:count]}
    if unmatched:
        more = f" (and {len(unmatched) - 1:,} more)" if len(unmatched) > 1 else ""
        warn(f"{unmatched[0]}{more}: the mark names no finding in this folder")
    return decisions
