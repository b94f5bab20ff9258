"""The format of one unit of `coverage-ledger.json`."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from backtrail.records.checking.faults import Flaws, shown
from backtrail.records.checking.shapes import (
    FINGERPRINT,
    PATH,
    list_of,
    matching,
    nullable,
    object_of,
    one_of,
    positive,
    prose_problem,
    string,
)
from backtrail.records.limits import MAX_LEDGER_TEXT

_WORK = "agent_id", "reviewed_paths", "local_checks"
_FILLED = {
    "planned": (),
    "not_applicable": ("unresolved",),
    "out_of_scope": ("unresolved",),
    "deferred": ("unresolved",),
    "in_progress": ("agent_id",),
    "blocked": (*_WORK, "unresolved"),
    "covered": _WORK,
    "candidate": (*_WORK, "result_fingerprints"),
}
"""The fields that each status requires. The others are empty, but for a candidate's open points."""
_PRIOR = (
    "confirmed_same_source",
    "confirmed_changed_source",
    "needs_validation",
    "deferred",
    "blocked",
    "out_of_scope",
    "covered_same_source",
    "covered_changed_source",
    "rejected_claim_changed",
)


def _text_problem(text: str) -> str | None:
    if (length := len(text.encode("utf-16-le", "surrogatepass")) // 2) > MAX_LEDGER_TEXT:
        return f"has {length:,} characters, and the format allows {MAX_LEDGER_TEXT:,}"
    outer = "must not begin or end with whitespace" if text != text.strip() else None
    return prose_problem(text) or outer


# Cloudflare's validator lets a ledger carry fields of its own, and a fifth axis.
_open_object = partial(object_of, stranger=None)
_TEXT = string(_text_problem)
_AXES = dict.fromkeys(("surface", "boundary", "subsystem", "attack_class"), _TEXT)
_FIFTH_AXIS = {"lifecycle": _TEXT}
_AGENT = matching("[a-z0-9][a-z0-9_-]{0,63}")
_CHECK = {
    "agent_id": _AGENT,
    "reviewed_paths": list_of(PATH, filled=True),
    "invariant": _TEXT,
    "method": one_of("source", "local"),
    "result": _TEXT,
    "artifact": nullable(PATH),
}
_ASSIGNMENT = {
    "wave": positive,
    "status": one_of(*_FILLED),
    "agent_id": nullable(_AGENT),
    "reviewed_paths": list_of(PATH),
    "local_checks": list_of(_open_object(_CHECK), unique=False),
    "result_fingerprints": list_of(FINGERPRINT),
    "unresolved": list_of(_TEXT),
}
_ATTEMPT = _ASSIGNMENT | {
    "status": one_of("covered", "candidate", "blocked"),
    "reassignment_reason": _TEXT,
}
FIELDS = {
    "coverage_id": string(),
    "canonical_refs": object_of(_AXES, _FIFTH_AXIS),
    **_AXES,
    "starting_paths": list_of(PATH, filled=True),
    "ordinary_attack_class_block": nullable(_TEXT),
    "selected_companion_blocks": list_of(_TEXT),
    "excluded_blocks": list_of(_open_object({"block": _TEXT, "reason": _TEXT}), unique=False),
    "prior_status": one_of("new", "none", *(f"prior_{it}" for it in _PRIOR)),
    "attempts": list_of(_open_object(_ATTEMPT), unique=False),
    **_ASSIGNMENT,
}
shape = _open_object(FIELDS, _FIFTH_AXIS)


def assignments(unit: Any, at: str) -> Iterator[tuple[Any, str]]:
    """The unit's earlier attempts and then the unit, each with its field."""
    yield from ((it, f"{at}.attempts[{index}]") for index, it in enumerate(unit["attempts"]))
    yield unit, at


def rules(unit: Any, at: str) -> Flaws:
    """What a schema cannot say, of a unit that has the right shape."""
    refs = unit["canonical_refs"]
    names = (refs[axis] for axis in _AXES | _FIFTH_AXIS if axis in refs)
    wanted = "::".join(quote(unicodedata.normalize("NFC", it), safe="") for it in names)
    if unit["coverage_id"] != wanted:
        yield f"{at}.coverage_id", f"must be {shown(wanted)}, as canonical_refs spell it"
    wave, owners = 0, set()
    for work, field in assignments(unit, at):
        if work["wave"] <= wave:
            yield f"{field}.wave", f"must be later than the attempt before it, in wave {wave}"
        if work["agent_id"] and work["agent_id"] in owners:
            yield f"{field}.agent_id", f"{work['agent_id']} already owned an earlier attempt"
        wave = work["wave"]
        owners.add(work["agent_id"])
        yield from _fits_status(work, field)
        yield from _fits_checks(work, field)


def _fits_status(work: Any, at: str) -> Flaws:
    status = work["status"]
    for name in (*_WORK, "result_fingerprints", "unresolved"):
        if name in _FILLED[status] and not work[name]:
            yield f"{at}.{name}", f"is required when the status is {status}"
        if name not in _FILLED[status] and work[name] and status != "candidate":
            nothing = "null" if name == "agent_id" else "empty"
            yield f"{at}.{name}", f"must be {nothing} when the status is {status}"


def _fits_checks(work: Any, at: str) -> Flaws:
    checked = {path for check in work["local_checks"] for path in check["reviewed_paths"]}
    for index, path in enumerate(work["reviewed_paths"]):
        if path not in checked:
            yield f"{at}.reviewed_paths[{index}]", f"no check reviewed {shown(path)}"
    for path in sorted(checked.difference(work["reviewed_paths"])):
        yield f"{at}.reviewed_paths", f"lacks {shown(path)}, which a check reviewed"
    for index, check in enumerate(work["local_checks"]):
        field, own = (
            f"{at}.local_checks[{index}].artifact",
            f"agents/{check['agent_id']}/artifacts/",
        )
        if check["method"] == "source" and check["artifact"] is not None:
            yield field, "must be null when the method is source"
        if check["method"] == "local" and not (check["artifact"] or "").startswith(own):
            yield field, f"must be a file under {own} when the method is local"
