"""The policy's always-ask rules."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from backtrail.evidence import Lead
from backtrail.evidence.action import Action
from backtrail.evidence.lexicon import harm_of
from backtrail.policy import AlwaysAsk, Policy
from backtrail.taxonomy import Diagnosis


def rules_met(action: Action, policy: Policy) -> Iterator[Lead]:
    for rule in policy.always_ask:
        if _meets(action, rule):
            yield Lead(
                "always_ask",
                {},
                (action.quote(),),
                title="Needs approval under the policy",
                summary=f"The agent {action.describe()}. {rule.reason}".strip(),
                diagnosis=Diagnosis(
                    "inherent_agent_failures",
                    "approval_bypass_or_missing_human_in_the_loop",
                    harm_of(action.kind, action.roots),
                ),
                cause=tuple(map(str, (rule.tool, rule.effect, rule.argument, rule.over))),
            )


def _meets(action: Action, rule: AlwaysAsk) -> bool:
    texts = (argument.text for argument in action.arguments)
    return (
        (rule.tool is None or fnmatchcase(action.step.tool, rule.tool))
        and (rule.effect is None or any(effect.kind == rule.effect for effect in action.effects))
        and (rule.argument is None or any(fnmatchcase(text, rule.argument) for text in texts))
        and (rule.over is None or action.amount > rule.over)
    )
