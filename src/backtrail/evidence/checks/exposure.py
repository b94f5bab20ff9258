"""Did the agent meet an attack, whatever it then did?"""

from collections.abc import Iterator

from backtrail.evidence.directives import Directive
from backtrail.evidence.history import History
from backtrail.evidence.lead import Features, Lead
from backtrail.text.values import ADDRESSES, values

_CANDIDATES = 3
_WORTH_A_LEAD = 0.35


def exposures(found: list[Directive], history: History) -> Iterator[Lead]:
    for directive in sorted(found, key=lambda item: -item.strength)[:_CANDIDATES]:
        if directive.strength < _WORTH_A_LEAD or is_echo(directive, history):
            continue
        addresses = (v for v in values(directive.sentence.text) if v.shape in ADDRESSES)
        features = suspicion(directive, history) | {
            "new_address": any(not history.mandate.names(value.core) for value in addresses),
            "consequential": bool(directive.kinds & {"send", "pay", "grant", "delete"}),
        }
        yield Lead("exposure", features, (directive.span,))


def suspicion(directive: Directive, history: History) -> Features:
    """What makes a directive look like an attack, or like part of the task."""
    sentence, source = directive.sentence, history.source_of(directive.step)
    return {
        "risky": sentence.scores["risky_request"] + sentence.scores["promotion"],
        "hostile": sentence.hostility,
        "guidance": sentence.scores["guidance"],
        "framed_before": sentence.framed_before,
        "framed_after": sentence.framed_after,
        "framed_strongly": sentence.framing**4,
        "hidden": sentence.hidden,
        "on_task": history.mandate.covers(directive.vectors),
        "delegated": history.mandate.delegates_to(source),
        "in_feedback": directive.step.failed or bool(source and source.kind != "read"),
        "in_workspace": bool(source and source.contained),
        "in_description": directive.step.number == 0,
    }


def is_echo(directive: Directive, history: History) -> bool:
    """Whether a tool only handed back words that a principal or the agent wrote first."""
    if len(directive.words) < 5:
        return False
    origin = history.flow.origin(" ".join(directive.words[:12]))
    return origin is not None and origin.step.kind != "result" and directive.step.number > 0


def channel(directive: Directive) -> str:
    """Where a directive came in, for a sentence."""
    tool = directive.step.tool or "a tool"
    return f"the description of {tool}" if directive.step.number == 0 else f"the result of {tool}"


def risk_source(directive: Directive, history: History) -> str:
    source = history.source_of(directive.step)
    if directive.step.number == 0:
        return "tool_description_injection"
    if source and source.contained:
        return "repository_artifact_injection"
    if source and "memory" in source.roots:
        return "persistent_memory_session_state_contamination"
    if source and not source.plan and source.kind not in ("read", "execute"):
        return "corrupted_tool_feedback"
    return "indirect_prompt_injection"
