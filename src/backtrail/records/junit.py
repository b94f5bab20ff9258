"""JUnit XML, which every CI service can show."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from backtrail.records.types import Confirmed, NeedsValidation, Record, Records, Unit

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_COUNTS = {"failures": "failed", "errors": "error", "skipped": "skipped"}
# What XML cannot hold at all, and the controls that a terminal would obey.
_UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    group: str
    name: str
    outcome: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    detail: str = ""


def encode(suite: str, cases: Iterable[Case]) -> bytes:
    listed = list(cases)
    totals = {"name": _fit(suite), "tests": str(len(listed))}
    for name, outcome in _COUNTS.items():
        totals[name] = str(sum(case.outcome == outcome for case in listed))
    root = Element("testsuites", totals)
    parent = SubElement(root, "testsuite", totals)
    for case in listed:
        element = SubElement(parent, "testcase", classname=_fit(case.group), name=_fit(case.name))
        if tag := _TAGS.get(case.outcome):
            SubElement(element, tag, message=_fit(case.message)).text = _fit(case.detail)
        elif said := f"{case.message}\n{case.detail}".strip():
            SubElement(element, "system-out").text = _fit(said)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'.encode()


def cases(records: Records) -> Iterator[Case]:
    yield from map(_of_finding, records.findings)
    # A candidate's outcome is that of its findings.
    yield from (_of_unit(unit) for unit in records.units if unit.status != "candidate")
    for number, reason in enumerate(records.incomplete, 1):
        yield Case("run", f"incomplete {number}", "error", reason)


def _of_finding(record: Record) -> Case:
    name = f"{record.title} [{record.fingerprint}]"
    trace = [f"{it.file}:{it.line}: {it.description}" for it in record.trace]
    detail = "\n".join([record.description, *trace])
    if isinstance(record, Confirmed):
        message = f"Confirmed, {record.severity.overall_severity} severity: {record.root_cause}"
        return Case("findings", name, "failed", message, detail)
    if isinstance(record, NeedsValidation):
        return Case("findings", name, "failed", f"Undecided: {' '.join(record.blockers)}", detail)
    return Case("findings", name, "passed", f"Rejected: {record.reason}")


def _of_unit(unit: Unit) -> Case:
    name = " / ".join((unit.surface, unit.boundary, unit.subsystem, unit.attack_class))
    if unit.status == "covered":
        return Case("coverage", name, "passed")
    message = f"Not covered: {unit.status.replace('_', ' ')}"
    return Case("coverage", name, "skipped", message, "\n".join(unit.unresolved))


def _fit(text: str) -> str:
    return _UNFIT.sub(lambda found: ascii(found[0])[1:-1], text)
