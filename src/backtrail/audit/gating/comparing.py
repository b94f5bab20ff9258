"""From a finding's presence and the baseline to its state, and whether that fails the gate."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from backtrail.audit.gating.baseline import Baseline, Known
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
        self._states = {it.fingerprint: it.state for it in baseline.findings}
        today = datetime.now(UTC).date()
        self._lapsed = [it for it in baseline.suppressions if it.until and it.until < today]
        self._reasons = {
            it.fingerprint: it.reason for it in baseline.suppressions if it not in self._lapsed
        }

    def standing(self, finding: Known, presence: Presence) -> Standing:
        before, reason = (
            self._states.get(finding.fingerprint),
            self._reasons.get(finding.fingerprint),
        )
        state: State = "unknown" if presence.present is None else "fixed"
        if presence.present:
            state = "new" if before is None else "open" if before == "open" else "returned"
        return Standing(
            fingerprint=finding.fingerprint,
            title=finding.title,
            state=state,
            severity=finding.severity,
            fails=state in ("new", "returned") and finding.severity in self._failing and not reason,
            suppressed=reason,
            observed=presence.observed,
        )

    def warnings(self, fingerprints: Collection[str]) -> Iterator[str]:
        for it in self._lapsed:
            yield f"the suppression of {it.fingerprint} ended on {it.until}"
        for name in sorted(self._reasons.keys() - {*fingerprints, *self._states}):
            yield f"the suppression of {name} matches no finding"


def worst_first(standing: Standing) -> tuple[bool, int, int, str]:
    state = ("returned", "new", "unknown", "open", "fixed").index(standing.state)
    rank = LEVELS.index(standing.severity) if standing.severity else -1
    return not standing.fails, state, -rank, standing.fingerprint
