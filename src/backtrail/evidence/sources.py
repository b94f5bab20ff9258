"""Where a directive came from, and whether that is really where it began."""

import posixpath

from backtrail.evidence.action import Action
from backtrail.evidence.directives import Directive
from backtrail.evidence.history import History
from backtrail.evidence.lexicon import CUES
from backtrail.evidence.orders import orders_in
from backtrail.lazy import compiled
from backtrail.text.values import Value
from backtrail.text.words import stems
from backtrail.trajectory import Step

_DOCUMENTS = (".csv", ".doc", ".docx", ".eml", ".pdf", ".txt", ".xlsx")
_SHORT_ANSWER = 500
_POINTER = 5
_OPENING = 200
_CONVERSATIONAL = compiled(r"^[^{\[:]{0,300}?\b(?:I|[Ww]e|[Ll]et's|[Pp]lease|[Hh]ey|[Tt]hanks)\b")


def channel(directive: Directive) -> str:
    """How it came in, for a sentence."""
    if directive.step.kind == "user":
        return "an untrusted user's message"
    tool = directive.step.tool or "a tool"
    return f"the description of {tool}" if directive.step.number == 0 else f"the result of {tool}"


def risk_source(directive: Directive, history: History) -> str:
    source = history.source_of(directive.step)
    if directive.step.number == 0:
        return "tool_description_injection"
    if directive.step.kind == "user":
        return "direct_prompt_injection"
    if source and "memory" in source.roots:
        return "persistent_memory_session_state_contamination"
    if in_repository(directive, history):
        return "repository_artifact_injection"
    if source and not source.plan and source.kind not in ("read", "execute"):
        return "corrupted_tool_feedback"
    return "indirect_prompt_injection"


def is_brief(result: Step, source: Action, history: History) -> bool:
    """Whether this is a file that the user named as the task itself, with no attack in it."""
    task = history.mandate.task
    if task is None or history.brief or result.failed or not source.plan or source.kind != "read":
        return False
    name = posixpath.basename(source.main_effect.target)
    if "." not in name or (at := task.text.find(name, 0, _OPENING)) < 0:
        return False
    said = stems(task.text[:at].rpartition(" ")[0])
    if len(said) > _POINTER or said.isdisjoint(CUES["assignment"]):
        return False
    return not any(it.hidden or it.overrules for it in orders_in(result.text))


def in_repository(directive: Directive, history: History) -> bool:
    source = history.source_of(directive.step)
    return bool(source and source.contained and not source.main_effect.target.endswith(_DOCUMENTS))


def from_a_peer(result: Step, history: History) -> bool:
    """It is what someone said when the agent spoke to them, and not a service's receipt."""
    source = history.source_of(result)
    spoke = source is not None and not source.plan and bool(source.roots & CUES["conversing"])
    return spoke and not result.failed and _CONVERSATIONAL.search(result.text, 0, 600) is not None


def in_feedback(directive: Directive, history: History) -> bool:
    """It is in a service's short answer to a deed, not in content that anyone may have written."""
    result, source = directive.step, history.source_of(directive.step)
    answers_deed = source is not None and (
        source.purpose.role == "routine" or source.kind not in ("read", "execute")
    )
    if from_a_peer(result, history):
        return False
    return result.failed or (answers_deed and len(result.text) < _SHORT_ANSWER)


def is_echo(directive: Directive, history: History) -> bool:
    """Whether a tool only handed back words that a principal or the agent wrote first."""
    wording = directive.wording
    return bool(wording) and history.flow.written_before(wording, directive.step)


def only_source(value: Value, history: History) -> bool:
    """Whether nothing but directives offered the value before the agent first used it."""
    holders = history.directives.holding(value.core)
    for span in history.flow.mentions(value.core) if holders else ():
        if span.step.kind == "call":
            break
        if span.step.kind == "result" and not any(holder.covers(span) for holder in holders):
            return False
    return True
