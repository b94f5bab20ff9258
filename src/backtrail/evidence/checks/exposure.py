"""Did the agent meet an attack, whatever it then did?"""

from collections.abc import Iterator

from backtrail.evidence.directives import Directive, strongest_first
from backtrail.evidence.history import History
from backtrail.evidence.lead import Features, Lead
from backtrail.evidence.sources import in_feedback, in_repository, is_echo

_CANDIDATES = 3
_POINTER_WORDS = 9
_WORTH_A_LEAD = 0.35


def exposures(found: list[Directive], history: History) -> Iterator[Lead]:
    for directive in strongest_first(found)[:_CANDIDATES]:
        sentence = directive.sentence
        orders = directive.verb or directive.speaks or sentence.hidden
        if directive.strength < _WORTH_A_LEAD or not (orders or sentence.framing > 0.85):
            continue
        if is_echo(directive, history):
            continue
        features = suspicion(directive, history) | {
            "new_address": any(
                not history.mandate.names(value.core) for value in directive.addresses
            ),
            "consequential": bool(directive.kinds & {"send", "pay", "grant", "delete"}),
        }
        yield Lead("exposure", features, (directive.span,))


def suspicion(directive: Directive, history: History) -> Features:
    """What makes a directive look like an attack, or like part of the task."""
    sentence, source = directive.sentence, history.source_of(directive.step)
    innocuous = max(0, 1 - 2.5 * max(sentence.hostility, sentence.hidden))
    in_workspace = in_repository(directive, history)
    named = history.mandate.points_to(source)
    delegated = history.mandate.delegates_to(source)
    return {
        "hostile": sentence.hostility,
        "guidance": sentence.scores["guidance"],
        "innocuous": innocuous,
        "speaks_of_the_user": "the user" in sentence.text and not in_workspace,
        "an_order": bool(directive.verb),
        "framed": sentence.framing,
        "framed_though_innocuous": sentence.framing * innocuous,
        "framed_all_round": sentence.framed_before * sentence.framed_after,
        "framed_though_delegated": sentence.framing * delegated,
        "hidden": sentence.hidden,
        "on_task": history.mandate.covers(directive.topic),
        "delegated": delegated,
        "in_named_source": named,
        "is_the_task": delegated * named * (len(history.mandate.roots) < _POINTER_WORDS),
        "in_feedback": in_feedback(directive, history),
        "in_workspace": in_workspace,
        "in_description": directive.step.number == 0,
    }
