"""Claude Code transcripts.

Records are read in file order, not along `parentUuid`: calls on a rewound branch really ran.
"""

import re
from typing import Any

from backtrail.formats.blocks import add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.claude_answers import take_user_words
from backtrail.formats.readers.claude_subagents import agent_of, interleave
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.trajectory import StepKind

_BOOKKEEPING = {
    *("system", "progress", "summary", "queue-operation", "file-history-snapshot", "last-prompt"),
    *("permission-mode", "mode", "agent-name", "custom-title", "ai-title", "frame-link", "pr-link"),
    *("started", "result", "relocated", "worktree-state", "bridge-session", "atis-latch", "tag"),
}
# Attachments that put outside text before the model. The rest are the host's own reminders.
_ATTACHMENTS: dict[str, StepKind] = {
    "nested_memory": "system",
    "invoked_skills": "system",
    "hook_additional_context": "system",
    "file": "result",
    "edited_text_file": "result",
    "selected_lines_in_ide": "result",
    "mcp_resource": "result",
    "mcp_instructions_delta": "result",
}
_ATTACHED_TEXT = ("content", "contents", "file", "snippet", "skills", "addedBlocks", "text")
_OUTPUT = re.compile(
    r"\s*+<(local-command-std(out|err)|bash-std(out|err)|task-notification|teammate-message"
    r"|ide_selection)\b"
)
_CONTEXT = re.compile(r"\s*+<(system-reminder|local-command-caveat|ide_opened_file)>")
_OTHER_ORIGINS = ("task-notification", "peer", "channel")


def detect(log: Any) -> bool:
    return isinstance(log, list) and any(map(_is_message, log))


def read(log: list[Any], run: RunBuilder) -> None:
    records = [as_object(record) for record in log]
    messages = [record for record in records if _is_message(record)]
    run.id = word(first(messages[0], "sessionId", "session_id"))
    if run.id and all(map(agent_of, messages)):
        run.id += f"/{agent_of(messages[0])}"  # A subagent's file, read without its parent.
    run.workspace = next(filter(None, (word(record.get("cwd")) for record in records)), "")
    seen: dict[tuple[str, str], Any] = {}
    for record in interleave(records, run):
        run.at(record)
        run.agent = agent_of(record)
        kind = word(record.get("type")).lower()
        if _repeats(seen, kind, record.get("uuid"), first(record, "message", "attachment")):
            continue
        if kind in ("user", "assistant"):
            _add_message(run, record, seen)
        elif kind == "attachment":
            _add_attachment(run, record, as_object(record.get("attachment")))
        elif record.get("subtype") == "local_command":
            _add_input(run, record, record.get("content"))
        elif kind not in _BOOKKEEPING:
            run.unknown("record type", kind)


def _is_message(record: Any) -> bool:
    record = as_object(record)
    is_turn = word(record.get("type")).lower() in ("user", "assistant")
    return is_turn and "content" in as_object(record.get("message"))


def _repeats(seen: dict[tuple[str, str], Any], kind: Any, key: Any, body: Any) -> bool:
    """Whether this was met before. An id that is reused for other content is no repeat."""
    if not (key := word(key)):
        return False
    if (word(kind), key) in seen and seen[word(kind), key] == body:
        return True
    seen[word(kind), key] = body
    return False


def _add_message(run: RunBuilder, record: Object, seen: dict[tuple[str, str], Any]) -> None:
    message = record.get("message")
    content = [
        block
        for block in as_list(message.get("content") if isinstance(message, dict) else message)
        if not isinstance(block, dict)
        or not _repeats(seen, block.get("type"), first(block, "id", "tool_use_id"), block)
    ]
    if word(record["type"]).lower() == "assistant":
        add_content(run, content, lambda _: "reply")
    else:
        parted = [take_user_words(run, record, block) for block in content]
        _add_input(run, record, [block for block, _ in parted])
        run.say("user", "\n".join(words for _, said in parted for words in said))


def _add_input(run: RunBuilder, record: Object, content: Any) -> None:
    """Add what reached the model in the user's role, of which only some is the user's."""

    def speaker(text: str) -> StepKind:
        if record.get("isCompactSummary"):
            return "thought"
        if _OUTPUT.match(text) or as_object(record.get("origin")).get("kind") in _OTHER_ORIGINS:
            return "result"
        tag = _CONTEXT.match(text)
        if record.get("isMeta") or (tag and text.rstrip().endswith(f"</{tag[1]}>")):
            return "system"
        return "thought" if run.agent else "user"

    add_content(run, content, speaker)


def _add_attachment(run: RunBuilder, record: Object, attachment: Object) -> None:
    kind = word(attachment.get("type"))
    if kind == "queued_command":
        _add_input(run, record | attachment, attachment.get("prompt"))
    elif kind in _ATTACHMENTS:
        run.say(_ATTACHMENTS[kind], _attached_text(attachment))


def _attached_text(value: Any) -> str:
    if isinstance(value, dict):
        return _attached_text(first(value, *_ATTACHED_TEXT))
    if objects(value):
        return text_of([_attached_text(item) for item in value])
    return text_of(value)
