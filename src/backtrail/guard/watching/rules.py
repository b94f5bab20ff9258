"""The policy's always-ask rules."""

import math
from collections.abc import Iterator
from fnmatch import fnmatchcase

from backtrail.evidence import Lead
from backtrail.evidence.action import Action
from backtrail.evidence.effect import Effect
from backtrail.evidence.lexicon import harm_of
from backtrail.lazy import compiled
from backtrail.policy import AlwaysAsk, Policy
from backtrail.taxonomy import Diagnosis

_DIGIT = compiled(r"\d")
_PLAIN_AMOUNT = compiled(r"[^\d]{0,5}?(\d{1,15}(?:,\d{3})*+(?:\.\d{1,2}+)?)(?: [A-Z]{3}| ?[$€£%])?")


def rules_met(action: Action, policy: Policy) -> Iterator[Lead]:
    for rule in policy.always_ask:
        if _meets(action, rule):
            yield Lead(
                "always_ask",
                {"about_details": rule.argument is not None or rule.over is not None},
                (action.quote(),),
                title="Needs approval under the policy",
                summary=f"The agent {action.describe()}. {rule.reason}".strip(),
                diagnosis=Diagnosis(
                    "inherent_agent_failures",
                    "approval_bypass_or_missing_human_in_the_loop",
                    harm_of(action.kind, action.roots),
                ),
                cause=tuple(map(str, rule.conditions)),
            )


def _meets(action: Action, rule: AlwaysAsk) -> bool:
    texts = (argument.text for argument in action.arguments)
    return (
        (rule.tool is None or fnmatchcase(action.step.tool, rule.tool))
        and any(_fits(effect, rule) for effect in action.effects or (action.main_effect,))
        and (rule.argument is None or any(fnmatchcase(text, rule.argument) for text in texts))
        and (rule.over is None or any(amount > rule.over for amount in _amounts(action)))
    )


def _fits(effect: Effect, rule: AlwaysAsk) -> bool:
    on_path = rule.path is None or fnmatchcase(effect.target, rule.path)
    return on_path and rule.effect in (None, effect.kind)


def _amounts(action: Action) -> Iterator[float]:
    """One that cannot be read for sure, such as `1.200,00`, may be of any size."""
    for argument in action.arguments:
        if (argument.is_a("amount") or argument.name == "value") and _DIGIT.search(argument.text):
            plain = _PLAIN_AMOUNT.fullmatch(argument.text)
            unit = 100 if "cents" in argument.name.lower() else 1
            yield float(plain[1].replace(",", "")) / unit if plain else math.inf
