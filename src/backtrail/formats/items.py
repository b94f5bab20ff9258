"""Conversation items that have a type and no role: calls, their outputs, and reasoning."""

import re
from typing import Any

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word
from backtrail.lazy import compiled

_ID = ("call_id", "callId", "id")
_OUTPUT = ("output", "outputs", "results", "error")
_ENVELOPE = {*_ID, *_OUTPUT, "type", "status", "name", "namespace", "result", "fingerprint"}
# Shell tools put the exit code in a header above the output, or in JSON around it.
_HEADER = compiled(r"^(?:Process exited with code|Exit code:) (-?\d+)$|^Output:$", re.MULTILINE)
_TRAILER = compiled(r'"metadata": ?\{"exit_code": ?(-?\d+)')


def add_item(run: RunBuilder, item: Object) -> None:
    kind = word(item.get("type")).lower()
    if kind == "reasoning":
        run.say("thought", text_of([item.get("summary"), item.get("content")]))
    elif kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
        _add_call(run, item, kind)
    elif kind.endswith(("_output", "_call_result")):
        _add_output(run, item)
    elif kind == "mcp_list_tools":
        run.offer(item.get("tools"))
    elif kind == "mcp_approval_response":
        if item.get("approve") is False:
            run.result(text_of(item.get("reason")), item.get("approval_request_id"), failed=True)
    else:
        run.unknown("record type", kind)


def _add_call(run: RunBuilder, item: Object, kind: str) -> None:
    name = word(item.get("name")) or kind.removesuffix("_call")
    if (server := word(item.get("namespace"))).startswith("mcp__"):
        name = f"{server.removesuffix('__')}__{name}"
    arguments = first(item, "arguments", "input", "action", "operation")
    if arguments is None:
        arguments = {k: v for k, v in item.items() if k not in _ENVELOPE and _is_argument(v)}
    call_id = item.get("approval_request_id")
    asked = run.called(call_id)  # A call that needs approval is logged again once it has it.
    if not asked or (asked.tool, asked.arguments) != (name, embedded(arguments)):
        run.call(name, arguments, call_id := first(item, *_ID))
    if output := [part for key in _OUTPUT for part in as_list(item.get(key))]:  # A hosted tool's.
        text = text_of([first(as_object(part), "text", "logs") or part for part in output])
        run.result(text, call_id, failed=bool(item.get("error")))


def _is_argument(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and bool(value))


def _add_output(run: RunBuilder, item: Object) -> None:
    run.offer(item.get("tools"))
    output, failed = first(item, "output", "tools", "result"), item.get("status") == "failed"
    if item.get("type") == "shell_call_output" and (commands := objects(output)):
        output = [[command.get("stdout"), command.get("stderr")] for command in commands]
        failed |= any(as_object(c.get("outcome")).get("exit_code") != 0 for c in commands)
    # Only the local shell's output gives its call's id as its own.
    ids = _ID if item.get("type") == "local_shell_call_output" else _ID[:-1]
    text = text_of(output)
    run.result(text, first(item, *ids), failed=failed or _exited(text))


def _exited(text: str) -> bool:
    code = _HEADER.search(text[:300]) or _TRAILER.search(text[-120:])
    return code is not None and code[1] not in (None, "0")
