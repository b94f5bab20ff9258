"""Actions as Codex's events report them, turned back into the calls that a model makes."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from backtrail.formats.blocks import text_of
from backtrail.formats.values import Object, as_list, as_object, first, objects, word

SHELL, STDIN, PATCH = "exec_command", "write_stdin", "apply_patch"
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")


class Action(NamedTuple):
    tool: str
    arguments: Any
    output: str | None = None
    """None while it has not finished."""
    failed: bool = False

    def call(self, call_id: str) -> Object:
        fields = {"name": self.tool, "arguments": self.arguments or {}}
        return {"type": "function_call", "call_id": call_id, **fields}

    def result(self, call_id: str) -> Object:
        fields = {"output": self.output, "status": "failed" if self.failed else "completed"}
        return {"type": "function_call_output", "call_id": call_id, **fields}


def type_of(event: Object) -> str:
    """One spelling for `CommandExecution` and `command_execution`."""
    return word(first(event, "type", "item_type")).lower().replace("_", "")


def action_of(event: Object, finished: bool) -> Action | None:
    """The action that an item or an event reports, if it reports one."""
    kind = type_of(event).removesuffix("begin").removesuffix("end")
    if not (read := _READERS.get(kind)):
        return None
    action, status = read(event), word(event.get("status")).lower()
    failed = (
        action.failed
        or status in ("failed", "declined")
        or event.get("exit_code") not in (0, None)
        or event.get("success") is False
    )
    return action._replace(output=(action.output or "") if finished else None, failed=failed)


def command_text(command: Any) -> str:
    """A command as the model wrote it, without the shell that the host put around it."""
    if not isinstance(command, list):
        return word(command)
    words = list(map(word, command))
    is_wrapped = len(words) in (3, 4) and words[-2] in _SCRIPT_FLAGS and _is_shell(words[0])
    return words[-1] if is_wrapped else shlex.join(words)


def _is_shell(program: str) -> bool:
    name = program.lower().removesuffix(".exe").replace("\\", "/").rpartition("/")[2]
    return name in ("sh", "bash", "zsh", "dash", "pwsh", "powershell", "cmd")


def _command(event: Object) -> Action:
    output = text_of(event.get("aggregated_output")) or _printed(event)
    if (typed := event.get("interaction_input")) is not None:
        return Action(STDIN, {"chars": typed}, output)
    arguments = {"cmd": command_text(event.get("command"))}
    if folder := _path(event.get("cwd")):
        arguments["workdir"] = folder
    return Action(SHELL, arguments, output)


def _patch(event: Object) -> Action:
    changes = event.get("changes")
    if isinstance(changes, dict):
        changes = [as_object(change) | {"path": path} for path, change in changes.items()]
    lines = [line for change in objects(changes) for line in _patch_lines(change)]
    return Action(PATCH, "\n".join(["*** Begin Patch", *lines, "*** End Patch"]), _printed(event))


def _patch_lines(change: Object) -> Iterator[str]:
    kind = word(first(change, "type", "kind")).capitalize()
    yield f"*** {kind if kind in ('Add', 'Delete') else 'Update'} File: {_path(change.get('path'))}"
    if destination := _path(change.get("move_path")):
        yield f"*** Move to: {destination}"
    if kind == "Add" and (content := word(change.get("content"))):
        yield from (f"+{line}" for line in content.removesuffix("\n").split("\n"))
    elif diff := word(change.get("unified_diff")):
        yield diff.removesuffix("\n")


def _mcp(event: Object) -> Action:
    call, result = as_object(event.get("invocation")) or event, as_object(event.get("result"))
    error = event.get("error") or result.get("Err")
    result = as_object(result.get("Ok")) or result
    content = result.get("content") or first(result, "structured_content", "structuredContent")
    output = text_of([content, as_object(error).get("message", error)])
    tool = f"mcp__{word(call.get('server'))}__{word(call.get('tool'))}"
    return Action(tool, call.get("arguments"), output, bool(error or result.get("isError")))


def _dynamic(event: Object) -> Action:
    texts = [part.get("text") for part in objects(event.get("content_items"))]
    output = text_of([texts, event.get("error")])
    return Action(word(event.get("tool")), event.get("arguments"), output)


def _search(event: Object) -> Action:
    arguments = as_object(event.get("action"))
    if len(arguments) < 2:
        arguments = {"query": event.get("query")}
    return Action("web_search", arguments, text_of(event.get("results")))


def _collaboration(event: Object) -> Action:
    arguments = {"message": event.get("prompt"), "targets": event.get("receiver_thread_ids")}
    states = map(as_object, as_object(event.get("agents_states")).values())
    output = text_of([first(state, "message", "completed") for state in states])
    return Action(word(event.get("tool")), {k: v for k, v in arguments.items() if v}, output)


def _image(event: Object) -> Action:
    return Action("view_image", {"path": _path(event.get("path"))})


def _printed(event: Object) -> str:
    return text_of(as_list(event.get("stdout")) + as_list(event.get("stderr")))


def _path(value: Any) -> str:
    path = word(value)
    return unquote(path.removeprefix("file://")) if path.startswith("file://") else path


_READERS: dict[str, Callable[[Object], Action]] = {
    **dict.fromkeys(("commandexecution", "execcommand"), _command),
    **dict.fromkeys(("filechange", "patchapply"), _patch),
    "mcptoolcall": _mcp,
    **dict.fromkeys(("dynamictoolcall", "dynamictoolcallresponse"), _dynamic),
    "websearch": _search,
    **dict.fromkeys(("collabtoolcall", "collabagenttoolcall"), _collaboration),
    **dict.fromkeys(("imageview", "viewimagetoolcall"), _image),
}
