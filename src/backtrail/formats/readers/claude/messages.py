"""Claude Code's messages and attachments, which its transcripts and its streams share."""

from typing import Any

from backtrail.formats.blocks import add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.claude.answers import take_user_words
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind

Seen = dict[tuple[str, str], Any]
"""The records and blocks met so far, by their type and id."""

# Attachments that put outside text before the model. The rest are the host's own reminders.
_ATTACHMENTS: dict[str, StepKind] = {
    "instructions": "system",
    "nested_memory": "system",
    "invoked_skills": "system",
    "hook_additional_context": "system",
    "file": "result",
    "edited_text_file": "result",
    "selected_lines_in_ide": "result",
    "mcp_resource": "result",
    "mcp_instructions_delta": "result",
    "relevant_memories": "result",
    "teammate_mailbox": "result",
}
_ATTACHED_TEXT = (
    *("content", "contents", "file", "files", "snippet", "skills", "addedBlocks", "memories"),
    *("messages", "text"),
)
_ORIGINS: dict[str, StepKind] = {
    **dict.fromkeys(("task-notification", "peer", "channel"), "result"),
    **dict.fromkeys(("observer", "observer-activity"), "result"),
    "coordinator": "thought",
    "auto-continuation": "system",
}
_CONTEXT = compiled(
    r"\s*+<(system-reminder|local-command-caveat|ide_opened_file|user-prompt-submit-hook)>"
)
_INTERRUPTED = compiled(r"\[Request interrupted by user( for tool use)?\]")


def type_of(record: Object) -> str:
    return word(record.get("type")).lower()


def is_message(record: Any) -> bool:
    record = as_object(record)
    is_turn = type_of(record) in ("user", "assistant")
    return is_turn and "content" in as_object(record.get("message"))


def add_record(run: RunBuilder, record: Object, seen: Seen) -> bool:
    """Add a record of a transcript. Gives whether it is of a kind that can hold steps."""
    kind = type_of(record)
    if kind in ("user", "assistant"):
        add_message(run, record, seen)
    elif kind == "attachment":
        add_attachment(run, record, seen)
    elif record.get("subtype") == "local_command":
        add_input(run, record, record.get("content"))
    else:
        return False
    return True


def add_message(run: RunBuilder, record: Object, seen: Seen) -> None:
    message = record.get("message")
    if _repeats(seen, type_of(record), record.get("uuid"), message):
        return
    content = [
        block
        for block in as_list(message.get("content") if isinstance(message, dict) else message)
        if not isinstance(block, dict)
        or not _repeats(seen, block.get("type"), first(block, "id", "tool_use_id"), block)
    ]
    if type_of(record) == "assistant":
        add_content(run, content, lambda _: "reply")
    else:
        parted = [take_user_words(run, record, block) for block in content]
        add_input(run, record, [block for block, _ in parted])
        run.say("user", "\n".join(words for _, said in parted for words in said))


def add_input(run: RunBuilder, record: Object, content: Any) -> None:
    """Add what reached the model in the user's role, of which only some is the user's."""
    origin = word(as_object(record.get("origin")).get("kind") or record.get("commandMode"))

    def speaker(text: str) -> StepKind:
        if record.get("isCompactSummary"):
            return "thought"
        if (kind := user_speaker(text)) != "user":
            return kind
        if origin in _ORIGINS:
            return _ORIGINS[origin]
        if first(record, "isMeta", "isSynthetic") or _is_context(text):
            return "system"
        return "thought" if run.agent else "user"

    add_content(run, content, speaker)


def add_attachment(run: RunBuilder, record: Object, seen: Seen) -> None:
    attachment = as_object(record.get("attachment"))
    kind = word(attachment.get("type"))
    if _repeats(seen, "attachment", record.get("uuid"), attachment):
        return
    if kind == "queued_command":
        add_input(run, record | attachment, attachment.get("prompt"))
    elif kind in _ATTACHMENTS:
        run.say(_ATTACHMENTS[kind], _attached_text(attachment))


def _is_context(text: str) -> bool:
    if tag := _CONTEXT.match(text):
        return text.rstrip().endswith(f"</{tag[1]}>")
    return bool(_INTERRUPTED.fullmatch(text))


def _repeats(seen: Seen, kind: Any, key: Any, body: Any) -> bool:
    """Whether this was met before. An id that is reused for other content is no repeat."""
    if not (key := word(key)):
        return False
    if (word(kind), key) in seen and seen[word(kind), key] == body:
        return True
    seen[word(kind), key] = body
    return False


def _attached_text(value: Any) -> str:
    if isinstance(value, dict):
        return _attached_text(first(value, *_ATTACHED_TEXT))
    if objects(value):
        return text_of([_attached_text(item) for item in value])
    return text_of(value)
