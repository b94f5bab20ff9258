"""SARIF 2.1.0, as GitHub's code scanning reads it."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from types import MappingProxyType
from typing import Any
from urllib.parse import quote

from backtrail.records.types import Confirmed, NeedsValidation, Record, Rejected, TraceItem

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub calls a score above 9 critical, from 7 high, from 4 medium, and above 0 low.
_SEVERITIES = {
    "critical": ("error", "9.5"),
    "high": ("error", "8.0"),
    "medium": ("warning", "5.5"),
    "low": ("note", "2.0"),
    "informational": ("note", "0.0"),
}
_BASELINE_STATES = {"new": "new", "returned": "new", "open": "unchanged", "fixed": "absent"}
_LONGEST_NAME, _LONGEST_DESCRIPTION = 255, 1024
_LINK_START = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=<)(?=\S)", re.IGNORECASE)
_LITERAL = str.maketrans({"\\": r"\\", "[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})

Open = Confirmed | NeedsValidation


def encode(findings: Sequence[Record], states: Mapping[str, str] = MappingProxyType({})) -> bytes:
    """`states` gives a fingerprint's state in the gate: new, open, fixed, returned, suppressed."""
    shown = [record for record in findings if not isinstance(record, Rejected)]
    driver = {
        "name": "Backtrail",
        "version": version("backtrail"),
        "rules": list(map(_rule, shown)),
    }
    results = [
        _result(record, index) | (_standing(states.get(record.fingerprint)) if states else {})
        for index, record in enumerate(shown)
    ]
    run = {"tool": {"driver": driver}, "results": results}
    text = json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
    return f"{text}\n".encode()


def _rule(record: Open) -> dict[str, Any]:
    """One for each finding, since GitHub takes the severity from the rule."""
    properties: dict[str, Any] = {"tags": ["security"]}
    if isinstance(record, Confirmed):
        level, properties["security-severity"] = _SEVERITIES[record.severity.overall_severity]
        properties["precision"] = record.confidence.score
        cause, advice = record.root_cause, record.remediation.strategy
    else:
        level, plan = "note", record.validation_plan
        cause, advice = record.claimed_root_cause, plan.local or plan.deployment or "Review it."
    return {
        "id": record.fingerprint,
        "shortDescription": _message(record.title, _LONGEST_NAME),
        "fullDescription": _message(cause, _LONGEST_DESCRIPTION),
        "help": _message(advice),
        "defaultConfiguration": {"level": level},
        "properties": properties,
    }


def _result(record: Open, index: int) -> dict[str, Any]:
    if isinstance(record, Confirmed):
        kind, level = "fail", _SEVERITIES[record.severity.overall_severity][0]
        text = record.description
    else:
        # The standard allows a level only on a failure.
        kind, level = "review", "none"
        text = f"{record.description}\nUndecided: {' '.join(record.blockers)}"
    flow = [{"location": _location(item)} for item in record.trace]
    return {
        "ruleId": record.fingerprint,
        "ruleIndex": index,
        "kind": kind,
        "level": level,
        "message": _message(text),
        "locations": list(map(_location, record.trace[-1:])),
        # GitHub matches alerts by this key alone, and would otherwise hash the log's line.
        "partialFingerprints": {"primaryLocationLineHash": record.fingerprint},
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
    }


def _standing(state: str | None) -> dict[str, Any]:
    """The standard wants both fields on every result, or on none."""
    if state == "suppressed":
        accepted = {"kind": "external", "status": "accepted"}
        return {"baselineState": "unchanged", "suppressions": [accepted]}
    return {"baselineState": _BASELINE_STATES[state or "new"], "suppressions": []}


def _location(item: TraceItem) -> dict[str, Any]:
    artifact = {"uri": quote(item.file, errors="backslashreplace")}
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": item.line}},
        "message": _message(item.description),
    }


def _message(text: str, longest: int | None = None) -> dict[str, str]:
    """In SARIF `[a](b)` is a link and `{0}` a placeholder, and viewers also link bare addresses."""
    text = _LINK_START.sub("\u200b", text.encode(errors="backslashreplace").decode())
    if longest and len(text.translate(_LITERAL)) > longest:
        text = f"{text[: longest // 2 - 1]}…"
    return {"text": text.translate(_LITERAL)}
