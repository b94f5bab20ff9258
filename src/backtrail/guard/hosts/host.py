"""What differs between hosts. All follow Claude Code's protocol, more or less."""

from typing import Any

from msgspec import UNSET, Struct

from backtrail.formats.blocks import text_of
from backtrail.formats.values import Object, as_object
from backtrail.guard.decision import Decision
from backtrail.guard.watching.steps import Piece
from backtrail.trajectory import Step


class HookInput(Struct, frozen=True):
    hook_event_name: str
    session_id: str
    transcript_path: str | None = None
    cwd: str | None = None
    permission_mode: str | None = None
    agent_id: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_input: Any = UNSET
    tool_use_id: str | None = None
    tool_response: Any = UNSET
    error: Any = None
    last_assistant_message: str | None = None
    stop_hook_active: bool | None = None
    # OpenClaw's plugin adds these.
    attended: bool = True
    system: str | None = None
    history: list[Any] | None = None
    provenance: Any = None
    step: int = 0


class Host:
    hooks_see_whole_results = True
    sends_approvals = False
    """If not, a call that ran after an `ask` was approved."""

    def attended(self, given: HookInput) -> bool:
        """Whether it can put a call before a person."""
        return False

    def read_transcript(self, records: list[Any], piece: Piece) -> list[Step]:
        """The steps in a stretch of its transcript."""
        return []

    def history(self, given: HookInput) -> list[Step]:
        """The run so far, for a host that hands it over."""
        return []

    def add_prompt(self, given: HookInput, piece: Piece) -> None:
        raise NotImplementedError

    def add_call(self, given: HookInput, piece: Piece, logged: list[Step]) -> None:
        """`logged` has the calls that the transcript shows, and that are yet to be checked."""
        piece.call(given.tool_name, given.tool_input, given.tool_use_id)

    def add_result(self, given: HookInput, piece: Piece) -> None:
        response = as_object(given.tool_response)
        content = response.get("content") or given.tool_response or None
        text = text_of([given.error, content, response.get("structuredContent")])
        failed = given.error is not None or bool(response.get("isError"))
        piece.result(text, given.tool_use_id, failed=failed)

    def stop_call(self, decision: Decision) -> Object:
        raise NotImplementedError

    def stop_reply(self, decision: Decision, may_retry: bool) -> Object:
        """These hosts have shown the reply already, so all that is left is to have it corrected."""
        if not may_retry:
            return self.warning(decision)
        return {"decision": "block", "reason": decision.reason}

    def warning(self, decision: Decision) -> Object:
        return self.notice(decision.message)

    def notice(self, message: str) -> Object:
        """For the user, and not the model."""
        return {"systemMessage": message}


def permission(verdict: str, reason: str) -> Object:
    """Never `allow`, which would skip the host's own permission prompt."""
    fields = {"permissionDecision": verdict, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def how_to_approve(decision: Decision) -> str:
    words = f'"approve {decision.fingerprint}"'
    return f" The user's message {words} lets it through." if decision.fingerprint else ""
