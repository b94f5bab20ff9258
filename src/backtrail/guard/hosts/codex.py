"""Codex. It runs the tool on `ask`, on an empty reason and on any key that it does not know."""

import re
from typing import Any

from msgspec.structs import replace

from backtrail.formats.readers.codex import rollout
from backtrail.formats.readers.codex.actions import PATCH, SHELL
from backtrail.formats.readers.codex.code_mode import unwrapped
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_object, word
from backtrail.guard.decision import Decision
from backtrail.guard.hosts.host import HookInput, Host, how_to_approve, permission
from backtrail.guard.watching.steps import Piece
from backtrail.trajectory import Step

_HEADER = re.compile(r"(?:[^\n]{1,100}+\n){1,8}?Output:\n")


class Codex(Host):
    hooks_see_whole_results = False

    def read_transcript(self, records: list[Any], piece: Piece) -> list[Step]:
        rollout.read(records, piece)
        return [_as_a_hook_has_it(step, piece) for step in piece.steps()]

    def add_prompt(self, given: HookInput, piece: Piece) -> None:
        piece.say(user_speaker(given.prompt or ""), given.prompt or "")

    def add_call(self, given: HookInput, piece: Piece, logged: list[Step]) -> None:
        """As the rollout has it, so that a scan gives the same fingerprints."""
        command, call_id = as_object(given.tool_input).get("command"), given.tool_use_id
        same = [call for call in logged if command in call.arguments.values()] if command else []
        if call := max(same, key=lambda it: it.call_id == call_id, default=None):
            piece.call(call.tool, call.arguments, call_id)  # Only this has its working directory.
        elif given.tool_name == "Bash" and word(command):
            piece.call(SHELL, {"cmd": command}, call_id)
        elif given.tool_name == PATCH and word(command):
            piece.call(PATCH, command, call_id)
        else:
            super().add_call(given, piece, logged)

    def stop_call(self, decision: Decision) -> Object:
        # An exception's own words are left out, since they could quote the run.
        cause = f" Cause: {decision.error.partition('(')[0]}" if decision.error else ""
        return permission("deny", decision.reason + how_to_approve(decision) + cause)


def _as_a_hook_has_it(step: Step, piece: Piece) -> Step:
    """A hook gets no exit code, and only the end of a slow command's output.

    So a logged result counts as new unless, without its header, it is what the hook gave.
    """
    if step.kind != "result":
        return step
    header = None if step.failed else _HEADER.match(step.text)
    text = step.text[header.end() :] if header else step.text
    if piece.called(step.call_id):
        return replace(step, text=text)
    return replace(step, text=unwrapped(text), call_id="")  # What a script printed.


HOST = Codex()
