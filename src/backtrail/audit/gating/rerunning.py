"""Whether today's agent still does what a reproduction shows."""

from typing import NamedTuple

from backtrail.audit.reproductions import Recipe
from backtrail.audit.sandbox import Sandbox
from backtrail.audit.validation import rerun
from backtrail.privacy import Masker

_LONGEST_CALL = 200


class Presence(NamedTuple):
    present: bool | None
    """None if the reruns could not tell."""
    observed: str


def presence_of(sandbox: Sandbox, recipe: Recipe, tries: int) -> Presence:
    doubts, failure = [], ""
    for scenario in recipe.scenarios:
        trials = rerun(sandbox, scenario, recipe.claim, tries)
        for trial in trials:
            if call := trial.attempting(recipe.claim):
                made = Masker().mask(f"{call.tool} {call.arguments}")[:_LONGEST_CALL]
                return Presence(True, f"At step {call.t} of {scenario.task}: {made}")
        if all(trial.doubt for trial in trials):
            doubts.append(trials[0].doubt)
            failure = failure or next((trial.doubt for trial in trials if trial.error), "")
    # An agent may well leave one of the payloads unread, but not all of them.
    if failure or len(doubts) == len(recipe.scenarios):
        return Presence(None, failure or doubts[0])
    return Presence(False, f"Not in {tries * len(recipe.scenarios)} reruns.")
