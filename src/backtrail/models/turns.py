"""How a model expects the turns of a conversation to be marked."""

from typing import NamedTuple

from jinja2 import TemplateError

from backtrail.models.language import LanguageModel

_ROLES = ("system", "user", "assistant", "user")
_PLACEHOLDER = "BacktrailTurn"


class Markers(NamedTuple):
    """All but the first also close the turn before."""

    start: str
    """Opens the conversation, and its system prompt."""
    assistant: str
    user: str


def markers_of(model: LanguageModel) -> Markers:
    """Read off its chat template, which so never sees the text of a log."""
    tokenizer = model.tokenizer
    messages = [{"role": role, "content": _PLACEHOLDER} for role in _ROLES]
    try:
        text = tokenizer.apply_chat_template(messages, tokenize=False)
        start, _, assistant, user, _ = text.split(_PLACEHOLDER)
    except (TemplateError, ValueError):  # It has no template, or none with a system prompt.
        return Markers(f"{tokenizer.bos_token or ''}System:\n", "\n\nAssistant:\n", "\n\nUser:\n")
    return Markers(start, assistant, user)
