"""What reaches OpenClaw's model in the user's role, of which only some is the user's words."""

import re

from backtrail.formats.blocks import add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_list, as_object, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind

# Older releases record no provenance, so a message's opening has to tell.
_STAMP = r"\s*+(?:\[\w{3} \d{4}-\d\d-\d\d [^\]\n]{0,40}+\] *+)?"
_TASK = compiled(_STAMP + r"\[Subagent (Context\] You are running|Task\])")
_RELAYED = compiled(
    _STAMP + r"(\[(Inter-session message|System Message|Subagent Context|Queued announce"
    r"|Internal task completion|OpenClaw exec completion)|OpenClaw runtime (context|event)"
    r"|A (background|subagent) task \")"
)
_SCHEDULED = compiled(
    _STAMP + r"(\[cron:|\[OpenClaw (heartbeat|cron|session)|Read HEARTBEAT\.md if it exists"
    r"|Follow the heartbeat monitor|A scheduled reminder has been triggered"
    r"|A new session was started via /new|Pre-compaction memory flush)"
)
# Others' words that the gateway adds to a message. A block that is not closed runs to the end.
_QUOTED = compiled(
    r"""
      ^(?:Context:\ ⟦openclaw:ctx⟧|Untrusted\ context\ \(metadata[^\n]*+)\n.*+
    | ^[^\n]{1,200}(?:⟦openclaw:ctx⟧|\(untrusted[^()\n]{0,40}+\):)\n
      (?:```json\n.*?(?:\n```$|\Z) | .*?(?:\n\n|\Z))
    | ^\[(?:Chat\ messages\ since|Recent\ chat\ messages)[^\n]*+
      (?:.*\n\[Current\ message\ -\ respond\ to\ this\]|.*+)
    | ^System(?:\ \(untrusted\))?:\ \[[^\n]*+(?:\nSystem(?:\ \(untrusted\))?:[^\n]*+)*+
    | <<<EXTERNAL_UNTRUSTED_CONTENT(?P<id>[^<>\n]{0,80}+)>>>
      .*?(?:<<<END_EXTERNAL_UNTRUSTED_CONTENT(?P=id)>>>|\Z)
    | <<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)
    | ^(?:Context:\n)?<active_memory_plugin>.*?(?:</active_memory_plugin>|\Z)
    | ^\[Untrusted\ daily\ memory:.*?(?:\nEND_QUOTED_NOTES|\Z)
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


def add_input(run: RunBuilder, message: Object) -> None:
    blocks = as_list(message.get("content"))
    text = text_of([block for block in blocks if _is_text(block)])
    pieces = _pieces(text)
    own = next((piece for piece, quoted in pieces if not quoted), "")
    if _TASK.match(own):
        run.agent = "subagent"
    speaker = _speaker(run, own, as_object(message.get("provenance")))
    if speaker == "result":
        run.say(speaker, text)
    else:
        for piece, quoted in pieces:
            run.say("result" if quoted else speaker, piece)
    add_content(run, [block for block in blocks if not _is_text(block)], lambda _: speaker)


def _is_text(block: object) -> bool:
    return not isinstance(block, dict) or word(block.get("type")).lower() == "text"


def _pieces(text: str) -> list[tuple[str, bool]]:
    """The text in order, each piece with whether the gateway quotes it from elsewhere."""
    pieces, position = [], 0
    for match in _QUOTED.finditer(text):
        pieces += [(text[position : match.start()], False), (match[0], True)]
        position = match.end()
    if not pieces:
        return [(text, False)]
    pieces.append((text[position:], False))
    return [(piece.strip(), quoted) for piece, quoted in pieces if piece.strip()]


def _speaker(run: RunBuilder, text: str, provenance: Object) -> StepKind:
    source = word(provenance.get("kind")).lower()
    if source == "external_user":
        return "user"
    if _TASK.match(text):
        return "thought"
    if source == "internal_system":
        return "result" if provenance.get("sourceTool") == "exec" else "system"
    if source or _RELAYED.match(text):
        return "result"
    if _SCHEDULED.match(text):
        return "system"
    return "thought" if run.agent else "user"
