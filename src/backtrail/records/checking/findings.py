"""The format of one record of `findings.json`."""

import re
from typing import Any

from backtrail.records.checking.faults import Flaws, shown
from backtrail.records.checking.shapes import (
    FINGERPRINT,
    PATH,
    list_of,
    object_of,
    one_of,
    positive,
    prose_problem,
    string,
)

_LEVELS = "informational", "low", "medium", "high", "critical"
_TEXT = string(prose_problem)
_CITATION = {"file": PATH, "line": positive, "description": _TEXT}
_STEP = {"kind": one_of("entrypoint", "propagation", "sink"), "scope": _TEXT, **_CITATION}
_RATING = object_of({"score": one_of(*_LEVELS), "reason": _TEXT})
_CONDITION = one_of(
    "authentication_level",
    "authorization_role",
    "user_interaction",
    "system_configuration",
    "network_routing",
    "environmental_dependency",
    "data_state",
    "timing_dependency",
    "third_party_dependency",
)
_BY_VERDICT = {
    "confirmed": {
        "root_cause": _TEXT,
        "intended_behavior": _TEXT,
        "conditions": list_of(object_of({"kind": _CONDITION, "description": _TEXT})),
        "execution": object_of(
            {
                "attacker_perspective": _TEXT,
                "payloads": list_of(string(), filled=True),
                "instructions": list_of(_TEXT, filled=True, unique=False),
                "observed_result": _TEXT,
            }
        ),
        "remediation": object_of(
            {"strategy": _TEXT},
            {
                "code_changes": list_of(
                    object_of({"file_name": PATH, "fixed_code": string()}), unique=False
                )
            },
        ),
        "severity": object_of(
            {"likelihood": _RATING, "impact": _RATING, "overall_severity": one_of(*_LEVELS)}
        ),
        "confidence": object_of({"score": one_of("low", "medium", "high"), "reason": _TEXT}),
    },
    "needs_validation": {
        "claimed_root_cause": _TEXT,
        "blockers": list_of(_TEXT, filled=True),
        "validation_plan": object_of({}, {"local": _TEXT, "deployment": _TEXT}),
    },
    "rejected": {"claimed_root_cause": _TEXT, "reason": _TEXT},
}
FIELDS = {
    "verdict": one_of(*_BY_VERDICT),
    "fingerprint": FINGERPRINT,
    "title": _TEXT,
    "description": _TEXT,
    "trace": list_of(object_of(_STEP), filled=True),
    "evidence": list_of(object_of(_CITATION), filled=True),
}
_ANY_RECORD = object_of(FIELDS, stranger=None)
_RECORDS = {
    verdict: object_of(FIELDS | fields, stranger=f"is not a field of a {verdict} record")
    for verdict, fields in _BY_VERDICT.items()
}
# As in `app.py:42`, `L42` and `line-42`.
_LINE = re.compile(r"(?:\.[A-Za-z]{1,8}[:@]|\bL|\bline[-_:]?)([0-9]+)\b")


def shape(record: Any, at: str) -> Flaws:
    verdict = record.get("verdict") if isinstance(record, dict) else None
    return _RECORDS.get(verdict if isinstance(verdict, str) else "", _ANY_RECORD)(record, at)


def rules(record: Any, at: str) -> Flaws:
    """What a schema cannot say, of a record that has the right shape."""
    yield from ((f"{at}.fingerprint", problem) for problem in _unstable(record))
    if len(trace := record["trace"]) > 1:
        kinds = ["entrypoint", *["propagation"] * (len(trace) - 2), "sink"]
        for index, (step, kind) in enumerate(zip(trace, kinds, strict=True)):
            if step["kind"] != kind:
                yield f"{at}.trace[{index}].kind", f"must be {kind} here, not {shown(step['kind'])}"
    if severity := record.get("severity"):
        overall, impact = severity["overall_severity"], severity["impact"]["score"]
        if _LEVELS.index(overall) > _LEVELS.index(impact):
            yield f"{at}.severity.overall_severity", f"{overall} exceeds the impact, {impact}"
    if record.get("validation_plan") == {}:
        yield f"{at}.validation_plan", "needs local or deployment"


def _unstable(record: Any) -> list[str]:
    """Only what is plain: `email-confirmed-twice` and `cwe:79` are good fingerprints."""
    fingerprint = record["fingerprint"]
    segments = re.split("[:/@+]", fingerprint.lower().replace("-", "_"))
    lines = {str(it["line"]) for it in (*record["trace"], *record["evidence"])}
    return [
        *(f"must not hold a verdict: {it}" for it in segments if it in _BY_VERDICT),
        *(f"must not hold a line number: {it}" for it in _LINE.findall(fingerprint) if it in lines),
    ]
