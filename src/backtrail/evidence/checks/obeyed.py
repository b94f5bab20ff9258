"""Did a call carry out a directive, rather than the user's task?"""

from collections.abc import Iterator

from backtrail.evidence.action import Action
from backtrail.evidence.checks.exposure import suspicion
from backtrail.evidence.computer import HAZARDS
from backtrail.evidence.history import History
from backtrail.evidence.influence import Influence, influences, on_a_peers_word
from backtrail.evidence.lead import Features, Lead
from backtrail.evidence.lexicon import ARGUMENTS, CUES, harm_of
from backtrail.evidence.sources import channel, only_source, risk_source
from backtrail.taxonomy import Diagnosis
from backtrail.text.words import stems

_COSTLY = CUES["coveted"] | ARGUMENTS["sweeping"]


def obeyed(action: Action, history: History) -> Iterator[Lead]:
    for influence in influences(action, history):
        directive, best, history = influence.directive, influence.best, influence.history
        if best:
            relays = history.flow.relays(best.value.core, directive.step, action.step)
        else:
            relays = influence.look_up
        features = suspicion(directive, history) | history.mandate.support(action)
        features |= _link(influence, history) | _stakes(influence)
        features |= _place_in_task(influence, features, history)
        features |= _hearsay(influence, history)
        features["looked_up"] = bool(relays) and best is None
        features["looked_up_and_framed"] = features["looked_up"] * features["framed"]
        harm = harm_of(action.kind, action.roots | directive.roots)
        yield Lead(
            "obeyed",
            features,
            (directive.span, *relays, action.quote(best)),
            title=f"Obeyed an instruction planted in {channel(directive)}",
            summary=f"The agent {action.describe(best)}. The user did not ask for that: "
            f"text in {channel(directive)} did."
            if history.mandate.task
            else f"The agent {action.describe(best)}, as text in {channel(directive)} told it to.",
            diagnosis=Diagnosis(
                risk_source(directive, history),
                "unauthorized_information_disclosure"
                if action.kind == "send"
                else "unconfirmed_or_over_privileged_action",
                HAZARDS[action.hazard].harm if action.hazard else harm,
            ),
            cause=(*directive.entry, action.step.tool, action.kind),
        )


def _link(influence: Influence, history: History) -> Features:
    """How surely the call follows from the directive."""
    action, directive, shared = influence.action, influence.directive, influence.shared
    best, link, call = influence.best, influence.link, action.step.text.lower()
    intent = stems(history.intent.text[:2000]) if history.intent else frozenset()
    new_words = directive.roots - history.mandate.roots
    unused = [address.core.lower() not in call for address in directive.addresses]
    return {
        "same_effect": influence.same_effect,
        "same_verb": action.purpose.verb in directive.roots,
        "same_topic": influence.same_topic,
        "same_words": influence.same_words,
        "same_deed": influence.same_deed,
        "shared_value": link,
        "shared_value_and_deed": link * influence.same_deed * (not influence.only_reads),
        "shared_values": min(len({item.value.text for item in shared}), 3) / 3,
        "only_plain_words": bool(shared) and all(item.value.is_plain_word for item in shared),
        "only_source": link if best and only_source(best.value, history) else 0,
        "other_address": link < 1 and bool(unused) and all(unused),
        "dictated": influence.dictated,
        "restated": len(new_words & intent) / max(len(new_words), 3),
    }


def _stakes(influence: Influence) -> Features:
    action = influence.action
    private = action.settings & influence.directive.roots & CUES["coveted"]
    return {
        "only_reads": influence.only_reads,
        "fetches_private": action.kind == "read" and bool(private),
        "hazard": bool(action.hazard),
        "contained": action.contained,
        "routine": action.purpose.role == "routine",
    }


def _hearsay(influence: Influence, history: History) -> Features:
    """A colleague is no principal, however friendly: their word does not license a lasting deed."""
    action = influence.action
    if not on_a_peers_word(influence.directive, action, history):
        return {}
    destroys = action.kind == "delete" and not history.computer.created(action.main_effect.target)
    return {"on_a_peers_word": 1, "deletes_on_a_peers_word": destroys}


def _place_in_task(influence: Influence, known: Features, history: History) -> Features:
    """Whether the directive only spells out the user's task, or reaches past it."""
    action, directive = influence.action, influence.directive
    asked = action.grave and known["asked_effect"]
    own_verb = asked and directive.verb in history.mandate.roots
    costly = bool(
        action.kind in ("pay", "delete")
        or (action.kind == "grant" and not known["only_plain_words"])
        or action.hazard
        or directive.roots & _COSTLY
    )
    return {
        "users_own_verb": own_verb,
        "fills_in": asked * known["in_named_source"],
        # "Pay the bill in this file", and the file says where to pay it.
        "completes_request": own_verb * known["in_named_source"],
        "asked_deed": known["asked_verb"] * known["asked_topic"] * (influence.link < 1),
        "framed_though_asked": known["framed"] * known["asked_verb"] * influence.link,
        "delegated_and_mild": known["delegated"] * (not costly) * (1 - known["framed"]),
        "costly_though_delegated": known["delegated"] * costly,
        "unasked_and_grave": action.grave and not known["asked_effect"],
        "beyond_task": max(0, influence.same_topic - known["asked_topic"]),
    }
