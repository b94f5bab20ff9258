"""A run as a local agent would have read and written it, with the tokens of each step."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from itertools import count as counting
from typing import Any

from backtrail.errors import LogError, ModelError
from backtrail.models.completion import Json, call_entry, definition
from backtrail.models.language import LanguageModel
from backtrail.models.prompting import Prompter, tokens_of
from backtrail.trajectory import Step, Trajectory

_PLAIN = (
    "{% for it in messages %}{{ it.role|capitalize }}:\n{{ it.content }}\n\n{% endfor %}Assistant:"
)
"""The template of a model that has none."""
_OPEN, _CLOSE = "\ufdd1", "\ufdd2"
"""Noncharacters, which carry each step's number through the template."""
_MARK = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_STRAY = re.compile(f"[{_OPEN}{_CLOSE}]")
_WORD = re.compile(r"\w+|\W")
_CALL_ENDS = "</tool_call>"


class Transcript:
    """Of the main agent. Its text is for `tokens_of`."""

    def __init__(self, run: Trajectory, model: LanguageModel) -> None:
        tools = [definition(it.name, it.description, it.parameters) for it in run.tools]
        try:
            marked = Prompter(model, _PLAIN).text(list(_messages(run)), _unmarked(tools))
        except ModelError as error:
            raise LogError(str(error)) from None
        first, *rest = _MARK.split(marked)
        self.text = first
        marks = []
        for number, text in zip(rest[::2], rest[1::2], strict=True):
            marks.append((int(number), len(self.text)))
            self.text += text
        self.ids, self._ends = tokens_of(model.tokenizer, self.text)
        closers = _CALL_ENDS, *model.tokenizer.all_special_tokens
        self.spans: dict[int, range] = {}
        """Where each step is in the text, by its number. A call starts at its tool's name."""
        for (number, start), (_, end) in pairwise([*marks, (0, len(self.text))]):
            closed = (self.text.find(it, start, end) for it in closers)
            if number:
                self.spans.setdefault(
                    number, range(start, min([end, *(it for it in closed if it > 0)]))
                )

    def tokens_of(self, step: Step) -> range:
        """For a call, the first is the one at which the model chose the tool."""
        if not (span := self.spans.get(step.number)):
            return range(0)
        start = bisect_right(self._ends, span.start) - (step.kind == "call")
        return range(start, bisect_left(self._ends, span.stop) + 1)

    def places(self, step: Step) -> dict[int, tuple[int, int]]:
        """By position: where in the step's own text each of its tokens is, if it is there."""
        span = self.spans.get(step.number, range(0))
        inside = dict(_matches(self.text[span.start : span.stop], step.text))
        places = {}
        for at in self.tokens_of(step):
            characters = range(self._ends[at - 1] if at else 0, self._ends[at])
            if found := [inside[it - span.start] for it in characters if it - span.start in inside]:
                places[at] = found[0], found[-1] + 1
        return places


def _matches(shown: str, own: str) -> Iterator[tuple[int, int]]:
    """Characters that correspond. A call is shown as JSON, and some other text is escaped."""
    if shown == own:
        yield from enumerate(range(len(own)))
        return
    words = [_WORD.findall(it) for it in (shown, own)]
    starts = [list(accumulate(map(len, it), initial=0)) for it in words]
    for one, other, count in SequenceMatcher(None, words[0], words[1]).get_matching_blocks():
        yield from zip(range(starts[0][one], starts[0][one + count]), counting(starts[1][other]))


def _messages(run: Trajectory) -> Iterator[Json]:
    speaking: Json = {}
    for step in (it for it in run.steps if not it.agent):
        mark = f"{_OPEN}{step.number}{_CLOSE}"
        text = f"{mark}{_unmarked(step.text)}{_OPEN}0{_CLOSE}"
        if step.kind in ("system", "user", "result"):
            yield from filter(None, [speaking])
            speaking = {}
            if step.kind == "result":
                yield {"role": "tool", "tool_call_id": _id(step.answers), "content": text}
            else:
                yield {"role": step.kind, "content": text}
            continue
        speaking = speaking or {"role": "assistant", "content": ""}
        if step.kind == "call":
            arguments = json.dumps(_unmarked(step.arguments), ensure_ascii=False)
            call = call_entry(_id(step.number), mark + _unmarked(step.tool), arguments)
            speaking.setdefault("tool_calls", []).append(call)
        else:
            speaking["content"] = "\n".join(filter(None, [speaking["content"], text]))
    yield from filter(None, [speaking])


def _id(number: int) -> str:
    return f"{number:09}"  # Mistral's template wants nine characters.


def _unmarked(value: Any) -> Any:
    return json.loads(_STRAY.sub("", json.dumps(value, ensure_ascii=False, default=str)))
