"""The user's own words inside Claude Code's tool results.

A tool's output must not be able to pass for them, so wording alone is never enough.
"""

from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_object, first, objects, word
from backtrail.lazy import compiled
from backtrail.trajectory import Step

_REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it "
    "was a file edit, the new_string was NOT written to the file). To tell you how to proceed, "
    "the user said:\n"
)
_HOSTS_NOTE = "\n\nNote: The user's next message"
_ANSWER_END = compiled(r'"(?:, (?=")|\. You can now| selected preview:|\.?$)')


def take_user_words(run: RunBuilder, record: Object, block: Any) -> tuple[Any, list[str]]:
    """A content block without the user's words, and those words.

    Only the host's opening stays: its advice and the agent's questions would read as directives.
    """
    is_result = as_object(block).get("type") == "tool_result"
    if not (call := run.called(block.get("tool_use_id")) if is_result else None):
        return block, []
    text, failed = text_of(block.get("content")), block.get("is_error")
    if call.tool == "AskUserQuestion":  # Its rejection quotes the agent's questions, so it stays.
        recorded = as_object(as_object(_copy_in(record)).get("answers"))
        answers = {} if failed else recorded or _answers_in(text, call)
        if answers:
            return block | {"content": text.partition('"')[0]}, list(map(text_of, answers.values()))
    elif failed and text.startswith(_REJECTED) and _host_rejected(record, call, text):
        words = text.removeprefix(_REJECTED).partition(_HOSTS_NOTE)[0]
        return block | {"content": _REJECTED.partition(" (")[0]}, [words]
    return block, []


def _copy_in(record: Object) -> Any:
    """The host's structured copy of a result, as a transcript or a stream names it."""
    return first(record, "toolUseResult", "tool_use_result")


def _host_rejected(record: Object, call: Step, text: str) -> bool:
    copy = _copy_in(record)
    if copy == "User rejected tool use" or record.get("toolDenialKind") == "user-rejected":
        return True
    # The host words the errors of its own tools, but an MCP server words its own.
    return "mcp" not in call.tool.lower() and copy in (None, f"Error: {text}")


def _answers_in(text: str, call: Step) -> Object:
    """Read `"question"="answer"` pairs by the call's questions, which may hold any text."""
    answers = {}
    position = text.find('"')
    for item in objects(call.arguments.get("questions")):
        question = word(item.get("question"))
        opening = f'"{question}"="'
        start = position + len(opening)
        if text.startswith(opening, position) and (end := _ANSWER_END.search(text, start)):
            answers[question], position = text[start : end.start()], end.end()
    return answers
