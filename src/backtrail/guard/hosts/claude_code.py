"""Claude Code."""

import os
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.readers.claude.messages import add_input, add_record
from backtrail.formats.readers.claude.subagents import agent_of
from backtrail.formats.values import Object, as_object, objects
from backtrail.guard.decision import Decision
from backtrail.guard.hosts.host import HookInput, Host, how_to_approve, permission
from backtrail.guard.watching.steps import Piece
from backtrail.trajectory import Step, argument_values

# A hook gets a tool's whole record, of which the model sees only these fields.
_SHOWN = {
    "Bash": ("stdout", "stderr"),
    "Read": ("file",),
    "Agent": ("content",),
    "Task": ("content",),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit", "TodoWrite"), ()),
}
_UNSHOWN = ("base64", "filePath", "numLines", "prompt", "startLine", "totalLines", "type")


class ClaudeCode(Host):
    def attended(self, given: HookInput) -> bool:
        headless = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"
        return not headless and given.permission_mode not in ("bypassPermissions", "dontAsk")

    def read_transcript(self, records: list[Any], piece: Piece) -> list[Step]:
        seen: dict[tuple[str, str], Any] = {}
        for record in objects(records):
            piece.at(record)
            piece.agent = agent_of(record)
            add_record(piece, record, seen)
        return piece.steps()

    def add_prompt(self, given: HookInput, piece: Piece) -> None:
        add_input(piece, {}, given.prompt)  # A subagent's report arrives as a prompt too.

    def add_result(self, given: HookInput, piece: Piece) -> None:
        tool, response = given.tool_name or "", given.tool_response
        if given.error is not None or tool.startswith("mcp__") or not isinstance(response, dict):
            super().add_result(given, piece)
        elif tool == "AskUserQuestion":
            piece.result("", given.tool_use_id)
            piece.say("user", text_of(list(as_object(response.get("answers")).values())))
        else:
            shown = [response.get(key) for key in _SHOWN.get(tool, ())]
            if not any(shown) and _SHOWN.get(tool) != ():
                shown = [{key: it for key, it in response.items() if not isinstance(it, bool)}]
            texts = (text for key, text in argument_values(shown) if text and key not in _UNSHOWN)
            piece.result("\n".join(texts), given.tool_use_id)

    def stop_call(self, decision: Decision) -> Object:
        if decision.action == "ask":
            return permission("ask", decision.reason) | self.warning(decision)
        reason = decision.reason + how_to_approve(decision)
        return permission("deny", reason) | self.warning(decision)

    def stop_reply(self, decision: Decision, may_retry: bool) -> Object:
        return super().stop_reply(decision, may_retry) | self.warning(decision)


HOST = ClaudeCode()
