"""Judges by name. What only one of them needs is imported when it is named."""

from functools import cache
from pathlib import Path
from typing import Protocol

from backtrail.errors import UsageError
from backtrail.judges.cascade import Cascade
from backtrail.judges.evidence import EvidenceJudge
from backtrail.judges.protocol import Critic, Judge
from backtrail.judges.weights import Weights
from backtrail.policy import DEFAULT_POLICY, Policy
from backtrail.taxonomy import Taxonomy, built_in_taxonomy

_NAMES = (
    "evidence[:FILE], trace[:DIR], generative:DIR, chat:MODEL[@URL], "
    "or cascade: before one of the last three"
)


class NamedJudge(Judge, Protocol):
    @property
    def evidence(self) -> EvidenceJudge:
        """What supplies its trails, and checks calls for the guard."""


def load_judge(
    name: str,
    policy: Policy = DEFAULT_POLICY,
    taxonomy: Taxonomy | None = None,
    *,
    pii: bool = False,
) -> NamedJudge:
    """`taxonomy` is what a chat model is offered, and `pii` what is masked for it too."""
    selective = name.startswith("cascade:")
    kind, _, detail = name.removeprefix("cascade:").partition(":")
    if kind == "evidence" and not selective:
        return EvidenceJudge(Weights.load(Path(detail)) if detail else _shipped(), policy)
    evidence = EvidenceJudge(_shipped(), policy)
    critic: Critic
    if kind == "chat":
        from backtrail.judges.chat import ChatCritic

        critic = ChatCritic(detail, policy, taxonomy or built_in_taxonomy(), pii)
    elif kind == "generative" and detail:
        from backtrail.judges.generative.critic import GenerativeCritic

        critic = GenerativeCritic(Path(detail), policy, taxonomy or built_in_taxonomy())
    elif kind == "trace":
        from backtrail.judges.trace import stored
        from backtrail.judges.trace.compact import CompactJudge
        from backtrail.judges.trace.large import LargeCritic

        trained = stored.load(Path(detail)) if detail else stored.shipped()
        if isinstance(trained.shape, stored.Large):
            critic = LargeCritic(trained)
        elif selective:
            critic = CompactJudge(trained, evidence)
        else:
            return CompactJudge(trained, evidence)
    else:
        raise UsageError(f"unknown judge {name!r}; use {_NAMES}")
    return Cascade(evidence, critic, selective=selective)


def absolute_name(name: str) -> str:
    """The same judge, in any working directory."""
    kind, _, detail = name.partition(":")
    if kind == "cascade":
        return f"cascade:{absolute_name(detail)}"
    return f"{kind}:{Path(detail).absolute()}" if detail and kind != "chat" else name


@cache
def _shipped() -> Weights:
    return Weights.load()
