"""What a folder of records can speak for: one baseline serves audits, scans and rubrics."""

from collections.abc import Mapping
from pathlib import Path

from backtrail.audit.gating.baseline import Baseline, Known
from backtrail.records.types import Records
from backtrail.rubrics import inputs


def within_scope(folder: Path, records: Records, accepted: Baseline) -> list[Known]:
    """The baseline's findings that this run looked for, and so may show to be fixed."""
    if records.made_by == "rubric audit":
        tried = set(inputs.read(folder).tried if records.units else ())
        return [it for it in accepted.findings if it.fingerprint in tried]
    others = (it for it in accepted.findings if not it.fingerprint.startswith(inputs.PREFIX))
    return [it for it in others if bool(it.recipe) == (records.made_by == "audit")]


def stale(folder: Path, records: Records, roles: Mapping[str, str] | None) -> list[str]:
    """A rubric audit is not rerun, so it holds only while all that it rested on is the same."""
    if records.made_by != "rubric audit" or not records.units:
        return []
    changes = inputs.changes(folder, roles or {})
    return [f"the rubric audit is stale, so run it again: {it}" for it in changes]
