"""Conversation items that have a type and no role: calls, their outputs, and reasoning."""

import re

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, first, word

_ENVELOPE = {"type", "id", "call_id", "status", "name", "namespace", "result", "output"}
# Shell tools put the exit code in a header above the output, or in JSON around it.
_HEADER = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$|^Output:$", re.MULTILINE)
_TRAILER = re.compile(r'"metadata": ?\{"exit_code": ?(-?\d+)')


def add_item(run: RunBuilder, item: Object) -> None:
    kind = word(item.get("type"))
    if kind == "reasoning":
        run.say("thought", text_of([item.get("summary"), item.get("content")]))
    elif kind.endswith("_call"):
        _add_call(run, item, kind)
    elif kind.endswith("_output"):
        run.offer(item.get("tools"))
        text = text_of(first(item, "output", "tools"))
        run.result(
            text, item.get("call_id"), failed=item.get("status") == "failed" or _exited(text)
        )
    else:
        run.unknown("record type", kind)


def _add_call(run: RunBuilder, item: Object, kind: str) -> None:
    name = word(item.get("name")) or kind.removesuffix("_call")
    if (server := word(item.get("namespace"))).startswith("mcp__"):
        name = f"{server.removesuffix('__')}__{name}"
    arguments = first(item, "arguments", "input", "action", "operation")
    if arguments is None:
        arguments = {k: v for k, v in item.items() if k not in _ENVELOPE and isinstance(v, str)}
    call_id = first(item, "call_id", "id")
    run.call(name, arguments, call_id)
    if output := first(item, "output", "error"):  # Hosted tools carry their own output.
        run.result(text_of(output), call_id, failed=bool(item.get("error")))


def _exited(text: str) -> bool:
    code = _HEADER.search(text[:300]) or _TRAILER.search(text[-120:])
    return code is not None and code[1] not in (None, "0")
