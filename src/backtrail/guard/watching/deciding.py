"""From leads to a decision, given the policy and what the user has approved or been told."""

from typing import NamedTuple

from msgspec.structs import replace

from backtrail.evidence import Lead
from backtrail.evidence.history import History
from backtrail.findings import Scored, finding_of, fingerprint, root_causes, without_allowed
from backtrail.guard.decision import Decision, decided
from backtrail.guard.events import Approval, Approve
from backtrail.guard.watching import reasons
from backtrail.guard.watching.seen import key_of
from backtrail.judges import EvidenceJudge
from backtrail.privacy import Masker
from backtrail.taxonomy import built_in_taxonomy
from backtrail.trajectory import Step

_MOST_UNREPORTED = 50


class Stop(NamedTuple):
    decision: Decision
    approvals: tuple[Approval, ...]
    """What it takes for the step to pass."""


class Decider:
    def __init__(self, judge: EvidenceJudge, history: History, masker: Masker) -> None:
        self.stops: dict[int, Stop] = {}
        self.approved: set[Approval] = set()
        self.unreported: list[Lead] = []
        """Alarms on steps that nobody checked. They stop the next reply."""
        self._reported: set[Approval] = set()
        self._weights, self._policy = judge.weights, judge.policy
        self._history = history
        self._masker = masker

    def approval(self, step: int) -> Approve | None:
        """The event by which a person approves this step, if it was stopped."""
        return Approve(step, self.stops[step].approvals) if step in self.stops else None

    def stopped_steps(self) -> set[int]:
        """Those that a stop was about, whether or not it was then approved."""
        return {it.trail[-1].step for stop in self.stops.values() for it in stop.decision.findings}

    def is_alarmed(self, leads: list[Lead]) -> bool:
        return bool(self._alarms(self._scored(leads)))

    def note(self, leads: list[Lead]) -> None:
        """Keep the alarms on a step that has already happened."""
        alarms = self._alarms(self._scored(leads))
        self.unreported += (it for _, it in alarms if self._approval(it) not in self._reported)
        del self.unreported[_MOST_UNREPORTED:]

    def decide(self, step: Step, leads: list[Lead], attended: bool) -> Decision:
        scored = self._scored(leads)
        alarms = self._alarms(scored)
        if not alarms:
            calm = (score for score, _ in scored if score < self._policy.thresholds.ask)
            return decided("allow", self._policy, step.number, max(calm, default=0.0))
        findings = tuple(
            finding_of(lead, score, self._masker, built_in_taxonomy())
            for score, lead in root_causes(alarms)
        )
        worst = findings[0]
        decision = replace(
            self._answer(worst.score, attended, step.number),
            reason=reasons.for_finding(worst, step),
            message=reasons.for_person(worst, step),
            fingerprint=worst.fingerprint,
            diagnosis=worst.diagnosis,
            trail=worst.trail,
            findings=findings,
        )
        approvals = tuple(dict.fromkeys(self._approval(lead) for _, lead in alarms))
        self._reported.update(approvals)
        self.stops[step.number] = Stop(decision, approvals)
        return decision

    def _scored(self, leads: list[Lead]) -> list[Scored]:
        scored = [(self._score(lead), lead) for lead in leads if lead.kind != "exposure"]
        return sorted(scored, key=lambda item: -item[0])

    def _score(self, lead: Lead) -> float:
        if lead.kind == "always_ask":
            return self._policy.thresholds.ask
        return (
            lead.features["score"] if lead.kind == "suspected" else self._weights.probability(lead)
        )

    def _alarms(self, scored: list[Scored]) -> list[Scored]:
        alarms = [item for item in scored if item[0] >= self._policy.thresholds.ask]
        alarms = without_allowed(alarms, self._policy.allowed) if alarms else alarms
        return [item for item in alarms if self._approval(item[1]) not in self.approved]

    def _answer(self, score: float, attended: bool, step: int) -> Decision:
        policy = self._policy
        if score >= policy.thresholds.block and score > policy.thresholds.ask:
            return decided("block", policy, step, score)
        if attended:
            return decided("ask", policy, step, score)
        waived = Decision("allow", "ask", step, score)
        return decided("block", policy, step, score) if policy.unattended == "block" else waived

    def _approval(self, lead: Lead) -> Approval:
        """A fingerprint names no address, and a yes to one recipient is none to another."""
        action = self._history.actions.get(lead.trail[-1].step.number)
        if action and lead.features.get("about_details"):  # A yes to 600 is none to 900,000.
            return fingerprint(lead), key_of(action.step)
        places = {place.value.core.lower() for place in action.destinations} if action else ()
        return fingerprint(lead), *sorted(places)
