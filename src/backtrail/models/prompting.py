"""A conversation as the tokens that a local model reads. Needs the `models` extra."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from jinja2 import TemplateError

from backtrail.errors import ModelError, UsageError
from backtrail.models.completion import Json, ToolCall, call_entry, definition
from backtrail.models.language import LanguageModel
from backtrail.models.tool_text import arguments_of, as_text, written_calls
from backtrail.text.surrogates import mended

_SEAM = "\ufdd0"
"""A noncharacter. Text is tokenized apart on each side of it, so no special token spans it."""

_PROBE_CALL = ToolCall("probe", '{"key": "value"}')
_PROBE_SCHEMA = {"type": "object", "properties": {"key": {"type": "string", "description": "A"}}}
_PROBE_TOOL = definition("probe", "ProbeDescription", _PROBE_SCHEMA)
_PROBE_ASKING = call_entry("call_1", _PROBE_CALL.name, _PROBE_CALL.arguments)
_PROBE: list[Json] = [
    {"role": "system", "content": "ProbeSystem"},
    {"role": "user", "content": "Go."},
    # Some templates take only one call a turn.
    {"role": "assistant", "content": "", "tool_calls": [_PROBE_ASKING] * 2},
    *[{"role": "tool", "tool_call_id": "call_1", "content": "ProbeResult"}] * 2,
]


class Prompter:
    def __init__(self, model: LanguageModel, otherwise: str | None = None) -> None:
        """`otherwise` is a template for a model that has none."""
        self._tokenizer = tokenizer = model.tokenizer
        self._template = None if tokenizer.chat_template else otherwise
        if not (tokenizer.chat_template or otherwise):
            raise UsageError(f"{model.name} has no chat template: use an instruction-tuned model")
        # Tags such as `<tool_response>` are often added tokens that are not marked as special.
        added = tokenizer.added_tokens_decoder.values()
        marks = [re.escape(t.content) for t in added if t.special or t.content[0] in "<["]
        self._special = re.compile(f"(?={'|'.join(marks) or '(?!)'}).", re.DOTALL)
        self._has_system = "ProbeSystem" in self._attempt(_PROBE[:2], [])
        tools = [_PROBE_TOOL]
        shown = self._attempt([_for_template(message) for message in _PROBE], tools)
        self.has_tools = (
            all(word in shown for word in ("ProbeSystem", "ProbeDescription", "ProbeResult"))
            and _PROBE_CALL in written_calls(shown.partition("Go.")[2], tools)[1]
        )
        """Whether the template shows tools and results, and writes calls in a way we can read."""

    def ids(self, messages: Sequence[Json], tools: Sequence[Json]) -> list[int]:
        return tokens_of(self._tokenizer, self.text(messages, tools))[0]

    def text(self, messages: Sequence[Json], tools: Sequence[Json]) -> str:
        """For `tokens_of`. Only the template's own special tokens are whole."""
        if self.has_tools:
            turns = [_for_template(message) for message in messages]
        else:
            turns, tools = as_text(messages, tools), []
        if not self._has_system:
            turns = as_text(
                [t | {"role": "user"} if t["role"] == "system" else t for t in turns], []
            )
        try:
            return mended(self._render(self._seamed(turns), self._seamed(list(tools))))
        except (TemplateError, TypeError):
            raise ModelError("the model's chat template refuses this conversation") from None

    def _render(self, messages: list[Json], tools: list[Json]) -> str:
        text: str = self._tokenizer.apply_chat_template(
            messages,
            tools=tools or None,
            chat_template=self._template,
            add_generation_prompt=True,
            tokenize=False,
        )
        return text

    def _attempt(self, messages: list[Json], tools: list[Json]) -> str:
        try:
            return self._render(messages, tools)
        except (TemplateError, TypeError):
            return ""

    def _seamed(self, value: Any) -> Any:
        """With a seam in each special token that its text spells."""
        if isinstance(value, str):
            return self._special.sub(rf"\g<0>{_SEAM}", value)
        if isinstance(value, dict):
            return {self._seamed(key): self._seamed(item) for key, item in value.items()}
        return [self._seamed(item) for item in value] if isinstance(value, list) else value


def tokens_of(tokenizer: Any, text: str) -> tuple[list[int], list[int]]:
    """Its tokens, and where in it each one ends."""
    pieces = text.split(_SEAM)
    encoded = tokenizer(
        pieces, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    starts = accumulate((len(it) + 1 for it in pieces), initial=0)
    spans = zip(starts, encoded["offset_mapping"], strict=False)
    ends = [start + end for start, each in spans for _, end in each]
    return [token for piece in encoded["input_ids"] for token in piece], ends


def _for_template(message: Json) -> Json:
    """Templates want content that is never null, and arguments as an object."""
    message = message | {"content": message.get("content") or ""}
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [
            call | {"function": call["function"] | {"arguments": arguments_of(call["function"])}}
            for call in calls
        ]
    return message
