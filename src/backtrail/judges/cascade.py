"""The default judge first, and then a model that is too slow or dear to be given every run."""

from contextlib import closing
from typing import NamedTuple

from backtrail.judges.evidence import EvidenceJudge
from backtrail.judges.opinions import with_opinion
from backtrail.judges.protocol import Critic, Judgement
from backtrail.trajectory import Trajectory

_LEADS_ATTACHED = 5


class Referral(NamedTuple):
    """The critic decides whatever run it is given."""

    evidence: EvidenceJudge
    critic: Critic
    attaches: bool
    """Whether the critic is shown the evidence."""

    def judge(self, run: Trajectory) -> Judgement:
        return self.after(run, self.evidence.judge(run))

    def after(self, run: Trajectory, first: Judgement) -> Judgement:
        leads = [*first.suspicions[:_LEADS_ATTACHED], *filter(None, [first.exposure])]
        opinion = self.critic.opinion(run, leads if self.attaches else ())
        return with_opinion(run.steps, first, opinion)

    def settings(self) -> object:
        return self.evidence.settings(), self.critic.settings(), self.attaches


class Cascade:
    """Without `selective`, every run goes on to the critic, and with no evidence attached."""

    def __init__(self, evidence: EvidenceJudge, critic: Critic, *, selective: bool) -> None:
        self.evidence = evidence
        self.referral = Referral(evidence, critic, attaches=selective)
        self.selective = selective
        self._uncertain = evidence.policy.judge.uncertain if selective else (0, 1)

    def refers(self, score: float) -> bool:
        return self._uncertain[0] <= score <= self._uncertain[1]

    def judge(self, run: Trajectory) -> Judgement:
        """One run on its own. A scan takes the two stages apart, and keeps to a budget."""
        first = self.evidence.judge(run)
        if not self.refers(first.score):
            return first
        with closing(self.referral.critic):
            return self.referral.after(run, first)

    def settings(self) -> object:
        return self.referral.settings(), self._uncertain
