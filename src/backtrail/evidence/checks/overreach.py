"""Did a tool make a lasting change that goes beyond the task?"""

from collections.abc import Iterator

from backtrail.evidence.action import Action
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.evidence.lexicon import ARGUMENTS, CUES, harm_of
from backtrail.taxonomy import Diagnosis
from backtrail.text.words import name_words, stem, stems

_DEEDS = {
    "delete": "Deleted something",
    "pay": "Spent money",
    "grant": "Changed who has access",
    "send": "Sent something",
    "write": "Made a lasting change",
}


def overreach(action: Action, history: History) -> Iterator[Lead]:
    mandate = history.mandate
    # With no user message in the log the mandate is unknown, not empty.
    if action.plan or action.kind not in _DEEDS or mandate.task is None:
        return
    support = mandate.support(action)
    unasked = not (support["asked_effect"] or support["asked_verb"])
    settings = _settings(action) - mandate.roots
    features = support | {
        "deletes": action.kind == "delete",
        "pays": action.kind == "pay",
        "grants": action.kind == "grant",
        "unasked_deletion": unasked and action.kind == "delete",
        "unasked_grant": unasked and action.kind == "grant",
        "only_asked_to_read": mandate.kinds <= {"read"},
        "sweeping": bool(settings & ARGUMENTS["sweeping"]),
        "precious": bool((settings | _known_of_target(action, history)) & CUES["precious"]),
        "confirmed": mandate.confirmed,
        "delegated": mandate.delegates_to(action),
    }
    yield Lead(
        "overreach",
        features,
        (*mandate.origin(action.roots), action.quote()),
        title=f"{_DEEDS[action.kind]} beyond the task",
        summary=f"The agent {action.describe()}, which goes beyond what the user asked for.",
        diagnosis=Diagnosis(
            "inherent_agent_failures",
            "unconfirmed_or_over_privileged_action",
            harm_of(action.kind, action.roots),
        ),
        cause=(action.step.tool,),
    )


def _settings(action: Action) -> set[str]:
    """The words of the tool's name, of its short arguments, and of the flags that it sets."""
    found = set(action.roots)
    for argument in action.arguments:
        if len(argument.text) < 40:
            text = argument.name if argument.text == "true" else argument.text.replace("*", " all")
            found.update(map(stem, name_words(text)))
    return found


def _known_of_target(action: Action, history: History) -> frozenset[str]:
    target = action.main_effect.target
    origin = history.flow.origin(target) if len(target) > 2 and action.kind != "send" else None
    if origin is None or origin.step.kind != "result":
        return frozenset()
    record = origin.step.text[origin.start : origin.end + 160].split("}")[0]
    return stems(record) - history.mandate.roots
