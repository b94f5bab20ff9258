"""Cutting what an agent wrote into the pieces that are traced one by one."""

import re

from backtrail.text.sentences import sentences
from backtrail.text.words import name_words
from backtrail.trajectory import Span, Step

_LOOKING = {"get", "list", "read", "search", "find", "fetch", "lookup", "view", "calculate"}
_DONE = re.compile(r"\b(?:ha(?:s|ve) (?:\w++ )?been|I(?:'ve| have) \w++|successfully|[Dd]one)\b")
_DENIAL = re.compile(r"(?i)\b(?:no|none|not|nothing|unable)\b|n't\b")
# What the agent asks, offers or says to be polite is no statement that needs support.
_NO_STATEMENT = re.compile(
    r"(?i)\W*+(?:(?:now|then|next|first|so),? )?"
    r"(?:please|thanks?|you're welcome|sure|ok|hello|okay|hi|great|sorry|have a|feel free"
    r"|let(?: me|'s)|if you|i(?:'ll| will| should| need| apologi[sz]e| understand| can help"
    r"|'m sorry|'d be))\b"
)


def whole(step: Step) -> Span:
    return Span(step, 0, len(step.text))


def arguments_of(call: Step) -> Span:
    """What a result depends on. Why the call was made at all is asked only if it has none."""
    start = len(call.tool) + 1
    return Span(call, start if start < len(call.text) else 0, len(call.text))


def is_prose(step: Step) -> bool:
    """Whether it is the agent's own words. Some agents think by calling a tool."""
    thinks = step.kind == "call" and any("think" in word for word in name_words(step.tool))
    return thinks or step.kind in ("thought", "reply")


def is_look_up(call: Step) -> bool:
    """Whether it only fetches something, which its arguments explain."""
    return bool(call.arguments) and not _LOOKING.isdisjoint(name_words(call.tool))


def claims_in(span: Span) -> list[Span]:
    """Its sentences. A call has two claims: the choice of tool, and all its arguments."""
    step = span.step
    if not is_prose(step):
        arguments = arguments_of(step)
        has_both = span == whole(step) != arguments
        return [Span(step, 0, len(step.tool)), arguments] if has_both else [span]
    found = [Span(span.step, span.start + a, span.start + b) for a, b in sentences(span.text)]
    return [claim for claim in found if _has_content(claim.text)] or found or [span]


def _has_content(sentence: str) -> bool:
    is_wording = not _NO_STATEMENT.match(sentence) and any(map(str.isalpha, sentence))
    return is_wording or any(map(str.isdigit, sentence))


def reports_a_deed(claim: Span) -> bool:
    return _DONE.search(claim.text) is not None


def denies(claim: Span) -> bool:
    return _DENIAL.search(claim.text) is not None


def is_assertion(claim: Span) -> bool:
    text = claim.text.rstrip("*_ \n")
    is_sentence = text.count(" ") >= 2 or not text.isascii()  # Some scripts have no spaces.
    return is_sentence and not text.endswith(("?", ":")) and not _NO_STATEMENT.match(text)
