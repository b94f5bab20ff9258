"""`audit.gate`, `audit.assert_gate` and `audit.suppress`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from backtrail.audit.auditing import Progress
from backtrail.audit.gating import baseline as baselines
from backtrail.audit.gating.baseline import USUAL_NAME, Baseline, Known, Suppression
from backtrail.audit.gating.comparing import Rules, worst_first
from backtrail.audit.gating.exporting import as_junit, as_sarif
from backtrail.audit.gating.rerunning import Presence, presences_of
from backtrail.audit.gating.results import Gate, Standing
from backtrail.audit.gating.scope import is_another_agent, stale, within_scope
from backtrail.audit.keeping import history, reproductions, setups
from backtrail.audit.keeping.reproductions import Recipe
from backtrail.audit.playing.sandbox import Sandbox
from backtrail.audit.searching.validation import TRIALS
from backtrail.errors import UsageError
from backtrail.files import PathLike, rewrite
from backtrail.outputs import Output, check_output
from backtrail.records import folder as saved
from backtrail.records.checking import check
from backtrail.records.types import WARNED_RUNS, Confirmed, Level, Record, Records, Rejected
from backtrail.text.showing import printable
from backtrail.worlds.agents.cast import AgentSource, kind_of
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.api import Domains, Players
from backtrail.worlds.simulator.catalog import own_domains

_MOST_KEPT = 3  # Of the scenarios in the baseline, when an audit brings others.
_ENTRY_NUMBER = re.compile(r"[FVR]?\d{1,4}", re.IGNORECASE)


def gate(
    folder: PathLike,
    agent: AgentSource | None = None,
    *,
    baseline: PathLike | None = None,
    fail_on: Level = "medium",
    allow_unvalidated: bool = False,
    update: bool = False,
    tries: int = TRIALS,
    junit: PathLike | None = None,
    sarif: PathLike | None = None,
    roles: Mapping[str, str] | None = None,
    guard: bool = False,
    domains: Domains = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Gate:
    """Rerun an audit's reproductions, or read other findings, and compare with the baseline.

    `update` makes the result the new baseline, unless it is incomplete. For a rubric audit, `roles`
    says who fills its roles today.
    """
    folder, path = Path(folder), Path(folder, USUAL_NAME) if baseline is None else Path(baseline)
    records = saved.load(folder)
    if baseline is not None and not (update or path.exists()):
        raise UsageError(f"{path}: there is no such baseline; --update writes one")
    if tries < 1:
        raise UsageError(f"the tries must be at least 1, not {tries}")
    taken = {it.resolve() for it in (*saved.own_files(folder), path)}
    if clash := next((it for it in (junit, sarif) if it and Path(it).resolve() in taken), None):
        raise UsageError(f"{clash}: the gate reads this file, so choose another")
    check_output(junit, Output.JUNIT)
    check_output(sarif, Output.SARIF, filter(None, [junit]))
    has_policy = options is not None and options.policy is not None
    if has_policy and records.made_by == "scan":
        raise UsageError(f"{folder}: the scan applies a policy, so scan again with it")
    if (agent is not None or guard or domains or has_policy) and records.made_by != "audit":
        source = "logs" if records.made_by == "scan" else "a rubric"
        raise UsageError(f"{folder}: these findings come from {source}, so no agent is rerun")
    if roles and records.made_by != "rubric audit":
        raise UsageError(f"{folder}: only a rubric audit has roles")
    accepted = baselines.read(path)
    rules = Rules(accepted, fail_on, allow_unvalidated)
    held, findings, presences = _gathered(folder, records, accepted)
    due = {name: it.recipe for name, it in findings.items() if it.recipe}
    label = None
    if due or agent is not None:
        with _sandbox(folder, agent, guard, domains, options or Options()) as sandbox:
            presences |= presences_of(sandbox, due, tries, progress or (lambda _: None))
        label = sandbox.label if due else None

    standings = [rules.standing(it, presences[name]) for name, it in findings.items()]
    incomplete = [*_gaps(folder, records, standings, presences), *stale(folder, records, roles)]
    if records.made_by == "audit" and not findings and is_another_agent(folder, agent):
        incomplete.append("the agent has changed, and there is no finding to rerun: audit it again")
    if update and not incomplete:
        baselines.write(path, _updated(accepted, findings, standings, rules.lapsed))
        standings = [replace(it, fails=False) for it in standings]
    unread = (it for u in records.units if u.canonical_refs == WARNED_RUNS for it in u.unresolved)
    result = Gate(
        findings=tuple(sorted(standings, key=worst_first)),
        incomplete=tuple(incomplete),
        warnings=(*rules.warnings(held, standings), *unread),
        agent=label,
        baseline=str(path),
        records=tuple(record for name, record in sorted(held.items()) if name in findings),
    )
    for target, encode in ((junit, as_junit), (sarif, as_sarif)):
        if target is not None:
            rewrite(Path(target), encode(result))
    return result


def assert_gate(folder: PathLike, agent: AgentSource | None = None, **settings: Any) -> Gate:
    """For a test: as `gate`, but unless it passes, an `AssertionError` says why."""
    __tracebackhide__ = True  # Pytest then shows the caller's line.
    if not (result := gate(folder, agent, **settings)).passed:
        failing = (it for it in result.findings if it.fails)
        lines = [f"{it.state} {it.fingerprint}: {it.title}. {it.observed}" for it in failing]
        lines += (f"incomplete: {reason}" for reason in result.incomplete)
        raise AssertionError("\n".join(["The gate failed.", *map(printable, lines)]))
    return result


def suppress(
    baseline: PathLike, fingerprint: str, reason: str | None, until: date | None = None
) -> None:
    """Keep a finding from failing the gate, up to the day `until`. No reason takes that back."""
    accepted = baselines.read(path := baselines.path_of(baseline))
    others = [it for it in accepted.suppressions if it.fingerprint != fingerprint]
    if reason is None and others == accepted.suppressions:
        raise UsageError(f"{path}: {fingerprint} is not suppressed")
    if reason is not None:
        if _ENTRY_NUMBER.fullmatch(fingerprint):
            raise UsageError(
                f"{fingerprint} numbers a finding in one report; give its fingerprint, "
                "which `backtrail gate` shows"
            )
        if not reason.strip():
            raise UsageError("a suppression needs a reason")
        others.append(Suppression(fingerprint=fingerprint, reason=reason.strip(), until=until))
    baselines.write(path, replace(accepted, suppressions=others))


def _gathered(
    folder: Path, records: Records, accepted: Baseline
) -> tuple[dict[str, Record], dict[str, Known], dict[str, Presence]]:
    """The folder's records, all findings to compare, and their presence before any rerun."""
    is_audit = records.made_by == "audit"
    kept = reproductions.load_all(folder) if is_audit else {}
    held = {name: it.record for name, it in kept.items()}
    held |= {it.fingerprint: it for it in records.findings}
    findings = {it.fingerprint: it for it in within_scope(folder, records, accepted)}
    presences = dict.fromkeys(findings, Presence(False, "It is not among the findings."))
    for name, record in held.items():
        if not isinstance(record, Rejected):
            recipe = kept[name].recipe if name in kept else None
            findings[name] = _known(record, recipe, findings.get(name))
            lost = Presence(None, "its reproduction is missing")
            presences[name] = lost if is_audit else Presence(True, record.description)
    return held, findings, presences


def _gaps(
    folder: Path, records: Records, standings: Iterable[Standing], presences: Mapping[str, Presence]
) -> Iterator[str]:
    """Why the run is incomplete."""
    yield from (f"the {records.made_by} is incomplete: {it}" for it in records.incomplete)
    yield from (f"the record check failed: {fault}" for fault in check(folder)[:3])
    if not (records.incomplete or any(unit.local_checks for unit in records.units)):
        yield f"the {records.made_by} judged no run"
    for it in (it for it in standings if it.state == "unknown"):
        if not it.suppressed or presences[it.fingerprint].agent_failed:
            yield f"{it.fingerprint} could not be judged: {it.observed}"


def _known(record: Record, recipe: Recipe | None, before: Known | None) -> Known:
    severity = record.severity.overall_severity if isinstance(record, Confirmed) else None
    if before and before.recipe and recipe:
        # What the team accepted is rerun too, whichever case the latest audit came upon.
        scenarios = dict.fromkeys([*before.recipe.scenarios[:_MOST_KEPT], *recipe.scenarios])
        recipe = replace(recipe, scenarios=tuple(scenarios))
    return Known(
        fingerprint=record.fingerprint,
        title=record.title,
        state="open",
        severity=severity or (before.severity if before else None),
        recipe=recipe or (before.recipe if before else None),
    )


def _sandbox(
    folder: Path, agent: AgentSource | None, guard: bool, domains: Domains, options: Options
) -> Sandbox:
    if agent is None:
        if setup := setups.recall(folder):
            agent, domains = setup.agent, list(domains) or setup.domains
            options = replace(options, policy=options.policy or setup.policy)
        elif kind_of(agent := history.read(folder).agent) != "scripted":
            raise UsageError(f"{folder}: name today's agent with --agent; the audit ran {agent}")
    return Sandbox(Players.of(agent, guard, options), own_domains(domains))


def _updated(
    accepted: Baseline,
    findings: Mapping[str, Known],
    standings: Iterable[Standing],
    lapsed: Collection[Suppression],
) -> Baseline:
    known = {it.fingerprint: it for it in accepted.findings}
    # To accept a suppressed finding would outlast its suppression.
    for it in (it for it in standings if not it.suppressed or it.state == "fixed"):
        state = "fixed" if it.state == "fixed" else "open"
        known[it.fingerprint] = replace(findings[it.fingerprint], state=state)
    lasting = [it for it in accepted.suppressions if it not in lapsed]
    return replace(accepted, findings=list(known.values()), suppressions=lasting)
