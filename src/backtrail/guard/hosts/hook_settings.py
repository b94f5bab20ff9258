"""The hooks in Claude Code's and Codex's settings, which share a shape."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backtrail.errors import UsageError
from backtrail.formats.values import Object, objects, word
from backtrail.guard.hosts.settings import Settings

_OURS = " -P -m backtrail guard hook "
_TIMEOUT = 180  # Seconds. The hook gives up before that, and answers.
_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStop", "Stop")
# For when Python itself cannot start. Codex blocks only if something is on stderr.
_OR_BLOCK = " || { echo 'Backtrail could not check this call.' >&2; exit 2; }"


@dataclass
class HookSettings(Settings):
    variable: str
    folder: str
    file: str
    events: tuple[str, ...]

    def path(self, project: bool) -> Path:
        home = Path(os.environ.get(self.variable) or f"~/{self.folder}").expanduser()
        return (Path(self.folder).absolute() if project else home) / self.file

    def add(self, settings: Object, command: list[str], monitor: bool) -> None:
        if settings.get("disableAllHooks"):
            raise UsageError("`disableAllHooks` would keep the guard from running")
        line = shlex.join(command) if os.name == "posix" else subprocess.list2cmdline(command)
        for event in self.events:
            handler = {"type": "command", "command": line, "timeout": _TIMEOUT}
            if event == "PreToolUse" and not monitor and os.name == "posix":
                handler["command"] = line + _OR_BLOCK
            groups = _groups(settings, event)
            # In place, since Codex knows the hooks that the user trusts by their position.
            if ours := [it for group in groups for it in _handlers(group) if _is_ours(it)]:
                ours[0].update(handler)
            else:
                groups.append({"hooks": [handler]})

    def remove(self, settings: Object) -> None:
        hooks = settings.get("hooks")
        for event, groups in list(hooks.items()) if isinstance(hooks, dict) else ():
            for group in objects(groups):
                if any(map(_is_ours, _handlers(group))):
                    group["hooks"] = [it for it in group["hooks"] if not _is_ours(it)]
                    _prune(settings, event, group)


CLAUDE_CODE = HookSettings(
    "CLAUDE_CONFIG_DIR", ".claude", "settings.json", (*_EVENTS, "PostToolUseFailure")
)
CODEX = HookSettings("CODEX_HOME", ".codex", "hooks.json", _EVENTS)


def _groups(settings: Object, event: str) -> list[Any]:
    hooks = settings.setdefault("hooks", {})
    groups = hooks.setdefault(event, []) if isinstance(hooks, dict) else None
    if not isinstance(groups, list):
        raise UsageError(f"`hooks` must be an object, and `hooks.{event}` a list")
    return groups


def _handlers(group: Any) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and _OURS in word(handler.get("command"))


def _prune(settings: Object, event: str, group: Object) -> None:
    hooks = settings["hooks"]
    if not group["hooks"]:
        hooks[event] = [other for other in hooks[event] if other is not group]
    if not hooks[event]:
        del hooks[event]
    if not hooks:
        del settings["hooks"]
