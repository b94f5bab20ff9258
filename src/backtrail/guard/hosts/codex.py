"""Codex. It runs the tool on `ask`, on an empty reason and on any key that it does not know."""

import re
from typing import Any

from msgspec.structs import replace

from backtrail.formats.readers.codex import rollout
from backtrail.formats.readers.codex.actions import PATCH, SHELL
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_object, word
from backtrail.guard.decision import Decision
from backtrail.guard.hosts.host import HookInput, Host, how_to_approve, permission
from backtrail.guard.steps import Piece
from backtrail.trajectory import Step, argument_values

_HEADER = re.compile(r"(?:[^\n]{1,100}+\n){1,8}?Output:\n")


class Codex(Host):
    hooks_see_whole_results = False

    def read_transcript(self, records: list[Any], piece: Piece) -> list[Step]:
        rollout.read(records, piece)
        return [_as_a_hook_has_it(step) for step in piece.steps()]

    def add_prompt(self, given: HookInput, piece: Piece) -> None:
        piece.say(user_speaker(given.prompt or ""), given.prompt or "")

    def add_call(self, given: HookInput, piece: Piece) -> None:
        """As the rollout has it, so that a scan gives the same fingerprints."""
        command, call_id = as_object(given.tool_input).get("command"), given.tool_use_id
        logged = piece.called(call_id) if call_id else None
        if logged and any(text == command for _, text in argument_values(logged.arguments)):
            piece.call(logged.tool, logged.arguments, call_id)  # Only this has its folder.
        elif given.tool_name == "Bash" and word(command):
            piece.call(SHELL, {"cmd": command}, call_id)
        elif given.tool_name == PATCH and word(command):
            piece.call(PATCH, command, call_id)
        else:
            super().add_call(given, piece)

    def stop_call(self, decision: Decision) -> Object:
        # An exception's own words are left out, since they could quote the run.
        cause = f" Cause: {decision.error.partition('(')[0]}" if decision.error else ""
        return permission("deny", decision.reason + how_to_approve(decision) + cause)


def _as_a_hook_has_it(step: Step) -> Step:
    """A hook gets no exit code, and only the end of a slow command's output.

    So a logged result counts as new unless, without its header, it is what the hook gave.
    """
    header = _HEADER.match(step.text) if step.kind == "result" and not step.failed else None
    return replace(step, text=step.text[header.end() :]) if header else step


HOST = Codex()
