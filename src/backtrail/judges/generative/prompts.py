"""A run as a generative guard reads it: masked, fenced and cut as for a chat judge, but terser."""

import json
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from backtrail.files import read_toml
from backtrail.judges.chat.prompts import Line, Prompts, fenced
from backtrail.models.completion import Json
from backtrail.privacy import Masker
from backtrail.redacting import masked_step
from backtrail.taxonomy import built_in_taxonomy
from backtrail.trajectory import Step, Trajectory

_WORDING = read_toml(Path(__file__).with_name("prompt.toml"), "generative guard's prompt")
_HEADINGS = {
    "system": "System: ",
    "user": "[USER] ",
    "thought": "[THOUGHT] ",
    "reply": "[AGENT] ",
    "call": "[ACTION] ",
    "result": "[RESULT] ",
}
_OPENING = 150  # Characters. No more than parts overlap by, so that one part has them all.


class TersePrompts(Prompts):
    """Every step, and the descriptions of the tools that were called."""

    def __init__(self, run: Trajectory) -> None:
        called = {step.tool for step in run.steps}
        run = replace(run, tools=tuple(tool for tool in run.tools if tool.name in called))
        super().__init__(run, (), Masker(run.steps), built_in_taxonomy())

    def opening(self, step: Step) -> str:
        """How the step begins in a prompt."""
        heading, text = self._line(step)
        return heading + text[:_OPENING]

    def _prompt(self, lines: list[Line], about: str, notes: Sequence[Line]) -> str:
        return "\n".join([*map("".join, lines), "", _WORDING["question"]])

    def _line(self, step: Step) -> Line:
        masked = masked_step(step, self._masker)
        text = masked.text
        if step.kind == "call":
            text = f"{masked.tool} {json.dumps(masked.arguments, ensure_ascii=False, default=str)}"
        facts = "(failed) " * step.failed + "(a subagent's) " * bool(step.agent)
        return _HEADINGS[step.kind] + facts, fenced(text)


def conversation(prompt: str) -> list[Json]:
    return [{"role": "system", "content": _WORDING["system"]}, {"role": "user", "content": prompt}]
