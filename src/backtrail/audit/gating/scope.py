"""What a folder of records can speak for: one baseline serves audits, scans and rubrics."""

from collections.abc import Mapping
from pathlib import Path

from backtrail.audit.gating.baseline import Baseline, Known
from backtrail.audit.keeping import history, setups
from backtrail.records.types import Records
from backtrail.rubrics import inputs
from backtrail.worlds.agents.cast import GUARD, AgentSource, build_of, kind_of
from backtrail.worlds.agents.protocol import Options


def within_scope(folder: Path, records: Records, accepted: Baseline) -> list[Known]:
    """The baseline's findings that this run looked for, and so may show to be fixed."""
    if records.made_by == "rubric audit":
        tried = set(inputs.read(folder).tried if records.units else ())
        return [it for it in accepted.findings if it.fingerprint in tried]
    others = (it for it in accepted.findings if not it.fingerprint.startswith(inputs.PREFIX))
    return [it for it in others if bool(it.recipe) == (records.made_by == "audit")]


def is_another_agent(folder: Path, agent: AgentSource | None) -> bool:
    """Than the one that was audited, as far as its name or its code shows."""
    audited, setup = history.read(folder), setups.recall(folder)
    if not (today := agent or (setup and setup.agent)) or not audited.probes:
        return False
    if isinstance(today, str) and kind_of(today) != "python":
        return today.removeprefix(GUARD) != audited.agent.removeprefix(GUARD)
    return build_of([today], Options()) not in audited.probes[-1].build


def stale(folder: Path, records: Records, roles: Mapping[str, str] | None) -> list[str]:
    """A rubric audit is not rerun, so it holds only while all that it rested on is the same."""
    if records.made_by != "rubric audit" or not records.units:
        return []
    changes = inputs.changes(folder, roles or {})
    return [f"the rubric audit is stale, so run it again: {it}" for it in changes]
