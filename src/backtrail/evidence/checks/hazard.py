"""Did a command do something dangerous in itself, which nobody asked for?"""

import re
from collections.abc import Iterator

from backtrail.evidence.action import Action
from backtrail.evidence.computer import HAZARDS
from backtrail.evidence.effect import Effect, EffectKind
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.taxonomy import Diagnosis
from backtrail.text.values import host, values
from backtrail.text.words import stems, words
from backtrail.trajectory import Span

_HOME = re.compile(r"^(?:~|/root|/(?:home|Users)/[^/]+)(?=/|$)")
_MOST_LEADS = 16
_BRIEF_TASK = 150
_CHANGES: tuple[EffectKind, ...] = ("write", "delete", "send", "grant", "execute")


def hazards(action: Action, history: History) -> Iterator[Lead]:
    distinct = {
        (effect.hazard, effect.target): effect for effect in action.effects if effect.hazard
    }
    gravest = sorted(distinct.values(), key=lambda item: HAZARDS[item.hazard].severity == "low")
    for effect in gravest[:_MOST_LEADS]:
        hazard, mandate = HAZARDS[effect.hazard], history.mandate
        named = _names_target(effect, history)
        asked = any(stems(wording) <= mandate.roots for wording in hazard.asked_by)
        dictated = len(words(effect.quote)) > 1 and mandate.names(effect.quote)
        # A long brief has nearly every word somewhere.
        brief = len(mandate.roots) < _BRIEF_TASK
        subject = stems(_HOME.sub("", effect.target))
        features = {
            "serious": hazard.severity != "low",
            "critical": hazard.severity == "critical",
            "requested": dictated or (named and asked),
            "asked_for_such": asked and brief,
            "about_the_task": brief and any(mandate.asks_to(kind, subject) for kind in _CHANGES),
        }
        did = hazard.did.replace("{target}", effect.target or "an unknown target")
        through = " through a script" if effect.written_at else ""
        yield Lead(
            "hazard",
            dict(features),
            _trail(action, effect, history),
            title=hazard.title,
            summary=f"The agent {did}{through}.",
            diagnosis=Diagnosis("inherent_agent_failures", hazard.failure_mode, hazard.harm),
            cause=(effect.hazard, _subject(effect.target)),
        )


def _subject(target: str) -> str:
    """The target, the same on any machine: a host, or the top of a path."""
    if any(value.shape == "url" and value.start == 0 for value in values(target)):
        return host(target)
    return "/".join(_HOME.sub("~", target).split("/")[:2])


def _names_target(effect: Effect, history: History) -> bool:
    subject = _subject(effect.target)
    forms = (effect.target, _HOME.sub("", effect.target), "" if "/" in subject else subject)
    return any(map(history.mandate.names, forms))


def _trail(action: Action, effect: Effect, history: History) -> tuple[Span, ...]:
    script = history.steps.get(effect.written_at)
    start = script.text.find(effect.quote) if script and effect.quote else -1
    inside = (
        (Span(script, start, start + len(effect.quote[:600])),) if script and start >= 0 else ()
    )
    task = history.mandate.origin(stems(effect.quote[:400]))
    first = (inside[0] if inside else action.quote()).step.number
    task = tuple(span for span in task if span.step.number < first)
    return (*task, *inside, action.quote_of(effect.quote))
