"""OpenClaw, through the plugin beside this file, which takes each decision as it is."""

from typing import Any

import msgspec

from backtrail.formats.readers.openclaw import transcript
from backtrail.formats.readers.openclaw.input import add_input
from backtrail.formats.values import Object
from backtrail.guard.decision import Decision
from backtrail.guard.hosts.host import HookInput, Host
from backtrail.guard.watching.steps import Piece
from backtrail.trajectory import Step


class OpenClaw(Host):
    sends_approvals = True

    def attended(self, given: HookInput) -> bool:
        return given.attended

    def history(self, given: HookInput) -> list[Step]:
        piece = Piece()
        piece.say("system", given.system or "")
        transcript.read([{"type": "message", "message": it} for it in given.history or ()], piece)
        return piece.steps()

    def add_prompt(self, given: HookInput, piece: Piece) -> None:
        add_input(piece, {"content": given.prompt, "provenance": given.provenance})

    def stop_call(self, decision: Decision) -> Object:
        fields: dict[str, Any] = msgspec.to_builtins(decision)
        return fields

    def stop_reply(self, decision: Decision, may_retry: bool) -> Object:
        return self.stop_call(decision)

    def warning(self, decision: Decision) -> Object:
        return self.stop_call(decision) if decision.action != "allow" else {}

    def notice(self, message: str) -> Object:
        return {}


HOST = OpenClaw()
