"""One Hermes message, and who really speaks in it."""

import re
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_object, embedded, first, word
from backtrail.trajectory import StepKind

_STRUCTURED = "\0json:"
_SUMMARY = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_SUMMARY_END = re.compile(r".*--- END OF CONTEXT SUMMARY[^\n]*+", re.DOTALL)
_MERGED = re.compile(r"\[PRIOR CONTEXT[^\n]*+(.*?)\[END OF PRIOR CONTEXT[^\n]*+\s*+(.*)", re.DOTALL)
# Whole messages that Hermes writes in the user's role.
_SPEAKERS: dict[StepKind, tuple[str, ...]] = {
    "result": ("[IMPORTANT: Background process", "[ASYNC DELEGATION"),
    "thought": ("[Your active task list was preserved",),
    "system": (
        *("[System: ", "[IMPORTANT: MCP servers", "[Continuing toward "),
        *("You just executed tool calls but", "You've reached the maximum number of tool-calling"),
    ),
}
_NOTE = re.compile(
    r'(?P<quote>\[Replying to.*"\]\n\n)|\[(?:System note:|Note: model was).*?\](?:\n\n|\Z)',
    re.DOTALL,
)
_MEMORY = re.compile(r"<memory-context>\n(?:\[System note:[^\n]*+)?(.*)", re.DOTALL)
_SCHEDULED = "[IMPORTANT: You are running as a scheduled cron job"
_JOB_INPUT = re.compile(
    r"^(## (?:Script (?:Output|Error)|Output from job)(?:.*\n```$|.*))", re.DOTALL | re.MULTILINE
)
_SKILL = "[IMPORTANT: The user has invoked the "
_SKILL_REQUEST = re.compile(r"(.*alongside the skill invocation: )(.*)", re.DOTALL)
_FENCE = re.compile(
    r"<untrusted_tool_result\b[^\n]*+\n[^\n]*+\n\n(.*)\n</untrusted_tool_result>", re.DOTALL
)


def role(row: Object) -> str:
    return word(row.get("role")).lower()


def seconds(value: Any) -> float:
    return value if isinstance(value, int | float) else 0


def content_of(row: Object) -> Any:
    content = row.get("content")
    if isinstance(content, str) and content.startswith(_STRUCTURED):
        return embedded(content.removeprefix(_STRUCTURED))
    return content


def take_summary(text: str) -> tuple[str, str]:
    """A message's compaction summary, if any, and the words that it was merged with."""
    if merged := _MERGED.match(text):
        return merged[2], merged[1].strip()
    if not text.lstrip().startswith(_SUMMARY):
        return "", text
    summary = _SUMMARY_END.match(text)
    return (summary[0], text[summary.end() :].strip()) if summary else (text, "")


def add_row(run: RunBuilder, row: Object) -> None:
    run.at(row)
    kind, content = role(row), content_of(row)
    if kind == "session_meta":
        run.offer(row.get("tools"))
    elif kind == "tool":
        add_result(run, content, row.get("tool_call_id"), first(row, "tool_name", "name"))
    elif kind == "user" and row.get("observed"):  # A group's chatter, not meant for the agent.
        run.say("result", text_of(content))
    elif kind == "user" and not row.get("tool_calls"):
        add_input(run, text_of(content))
        if memory := _MEMORY.search(word(row.get("api_content"))):  # What was really sent.
            run.say("result", memory[1].rsplit("</memory-context>", 1)[0].strip())
    else:
        summary, rest = take_summary(text_of(content)) if kind == "assistant" else ("", "")
        run.say("thought", summary)
        details = embedded(row.get("reasoning_details"))
        add_message(
            run, row | {"content": rest if summary else content, "reasoning_details": details}
        )


def add_result(run: RunBuilder, content: Any, call_id: Any = None, tool: Any = "") -> None:
    text = text_of(content)
    if fenced := _FENCE.fullmatch(text):  # The warning around it is the host's, not the tool's.
        text = fenced[1]
    status = as_object(embedded(text)) if text.startswith("{") else {}
    failed = status.get("error") or status.get("exit_code") or status.get("success") is False
    run.result(text, call_id, tool, bool(failed))


def add_input(run: RunBuilder, text: str) -> None:
    """Add a message in the user's role."""
    summary, text = take_summary(text)
    run.say("thought", summary)
    position = 0
    while note := _NOTE.match(text, position):
        run.say("result" if note["quote"] else "system", note[0].rstrip())
        position = note.end()
    text = text[position:]
    if text.startswith(_SCHEDULED):
        for index, piece in enumerate(_JOB_INPUT.split(text, maxsplit=1)):
            run.say("result" if index % 2 else "system", piece.strip())
    elif text.startswith(_SKILL):
        request = _SKILL_REQUEST.match(text)
        run.say("system", request[1] if request else text)
        run.say("user", request[2] if request else "")
    else:
        kind = next((k for k, marks in _SPEAKERS.items() if text.startswith(marks)), None)
        kind = kind or user_speaker(text)
        run.say("thought" if kind == "user" and run.agent else kind, text)
