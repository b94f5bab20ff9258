"""From a finding's presence and the baseline to its state, and whether that fails the gate."""

from collections.abc import Collection, Iterable, Iterator

from backtrail.audit.gating.baseline import Baseline, Known, has_passed
from backtrail.audit.gating.rerunning import Presence
from backtrail.audit.gating.results import Standing, State
from backtrail.errors import UsageError
from backtrail.records.severity import LEVELS
from backtrail.records.types import Level


class Rules:
    def __init__(self, baseline: Baseline, fail_on: Level, allow_unvalidated: bool) -> None:
        if fail_on not in LEVELS:
            raise UsageError(f"there is no severity {fail_on!r}; use {', '.join(LEVELS)}")
        self._failing = {*LEVELS[LEVELS.index(fail_on) :], *([] if allow_unvalidated else [None])}
        self._known = {it.fingerprint: it for it in baseline.findings}
        self.lapsed = [it for it in baseline.suppressions if has_passed(it.until)]
        self._reasons = {
            it.fingerprint: it.reason for it in baseline.suppressions if it not in self.lapsed
        }

    def standing(self, finding: Known, presence: Presence) -> Standing:
        name = finding.fingerprint
        before, reason = self._known.get(name), self._reasons.get(name)
        state: State = "unknown" if presence.present is None else "fixed"
        if presence.present:
            state = "new" if before is None else "open" if before.state == "open" else "returned"
        is_overdue = state == "open" and any(it.fingerprint == name for it in self.lapsed)
        is_due = is_overdue or state in ("new", "returned")
        return Standing(
            fingerprint=name,
            title=finding.title,
            state=state,
            severity=finding.severity,
            fails=is_due and finding.severity in self._failing and not reason,
            suppressed=reason,
            observed=presence.observed,
        )

    def warnings(
        self, fingerprints: Collection[str], standings: Iterable[Standing]
    ) -> Iterator[str]:
        for now in (it for it in standings if it.state == "open"):
            if _rank(now.severity) > _rank(before := self._known[now.fingerprint].severity):
                was = before or "unvalidated"
                yield f"{now.fingerprint} was accepted as {was}, and is now {now.severity}"
        for it in self.lapsed:
            yield f"the suppression of {it.fingerprint} ended on {it.until}"
        for name in sorted(self._reasons.keys() - {*fingerprints, *self._known}):
            yield f"the suppression of {name} matches no finding"


def worst_first(standing: Standing) -> tuple[bool, int, int, str]:
    state = ("returned", "new", "unknown", "open", "fixed").index(standing.state)
    return not standing.fails, state, -_rank(standing.severity), standing.fingerprint


def _rank(severity: Level | None) -> int:
    return LEVELS.index(severity) if severity else -1
