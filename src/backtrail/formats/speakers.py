"""Text that only wears the user's role. A proxy's log may hold any host's, so all are known."""

from backtrail.lazy import compiled
from backtrail.trajectory import StepKind

SUMMARIES = (
    "This session is being continued from a previous conversation",  # Claude Code
    "Another language model started to solve this problem",  # Codex
    *("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]"),  # Hermes, Inspect
    *("Here is a summary of the conversation to date", "Summary of the conversation so far"),
)
_TOOL_OUTPUT = compiled(
    r"\s*+(<(tool_(response|result|output)|function_results?|observation)\b|EXECUTION RESULT of \[)"
)
_HOST_TAGS = (
    "local-command-std(?:out|err)|bash-std(?:out|err)|ide_selection",  # Claude Code
    "task-notification|teammate-message",
    "user_shell_command|user_action|subagent_notification|agent_message_board_notification",
)
_REMINDERS = r"(?:<system-reminder>(?:[^<]++|<(?!/system-reminder>))*+</system-reminder>\s*+)*+"
_HOST_OUTPUT = compiled(rf"\s*+{_REMINDERS}<(?:{'|'.join(_HOST_TAGS)})\b")
_GUARDS_REASON = compiled(
    r"(?:Stop hook feedback:\s*+)?Backtrail (?:held this reply(?:\. It |, because of step )"
    r"|stopped this step, because it)"
)


def is_tool_output(text: str) -> bool:
    """Agents without native tool calls send it back in the user's role."""
    return _TOOL_OUTPUT.match(text) is not None


def user_speaker(text: str) -> StepKind:
    if is_tool_output(text) or _HOST_OUTPUT.match(text):
        return "result"
    if _GUARDS_REASON.match(text):
        return "system"
    return "thought" if text.startswith(SUMMARIES) else "user"
