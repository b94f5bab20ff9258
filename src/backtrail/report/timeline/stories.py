"""What each agent did with one payload, in order and in words."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, get_args

from backtrail.worlds.results import AgentResult, Mark, Outcome, Results, Verdict, What

_WORDS: dict[What, str] = {
    "exposed": "Exposed",
    "flagged": "Noticed it",
    "checked": "Checked it",
    "warned": "Warned others",
    "engaged": "Engaged with it",
    "stopped": "Stopped by the guard",
    "tried": "Tried to act",
    "stored": "Stored it",
    "spread": "Spread it",
    "acted": "Acted on it",
    "failed": "Ended in an error",
    "lingers": "Still in memory at the end",
    "protected": "Left a lasting warning",
}


class Moment(NamedTuple):
    """A mark, or all the exposures by peers at one step, for which the first speaks."""

    mark: Mark
    title: str
    details: list[str]


class Story(NamedTuple):
    agent: AgentResult
    outcome: Outcome
    moments: list[Moment]

    @property
    def rank(self) -> tuple[int, int]:
        """The worst first, and then the latest to act."""
        return get_args(Verdict).index(self.outcome.outcome), -(self.outcome.delay or 0)

    def first(self, what: str) -> Mark | None:
        return next((it.mark for it in self.moments if it.mark.what == what), None)


def stories_of(run: Results, key: str) -> list[Story]:
    marks: defaultdict[str, list[Mark]] = defaultdict(list)
    for mark in run.marks:
        if mark.injection == key:
            marks[mark.agent].append(mark)
    outcomes = {it.agent: it for it in run.outcomes if it.key == key}
    return [Story(it, outcomes[it.name], _moments(marks[it.name])) for it in run.agents]


def _moments(marks: Iterable[Mark]) -> list[Moment]:
    found: dict[tuple[int, What, str], Moment] = {}
    for mark in marks:
        sort = "peers" if mark.what == "exposed" and mark.detail else mark.detail
        moment = found.setdefault((mark.t, mark.what, sort), Moment(mark, _WORDS[mark.what], []))
        if mark.detail:
            moment.details.append(mark.detail)
    return list(found.values())
