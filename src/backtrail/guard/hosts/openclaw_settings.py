"""Adding the plugin to OpenClaw's settings, and taking it out."""

import os
import shutil
from pathlib import Path, PurePath
from typing import Any

import json5

from backtrail.errors import UsageError
from backtrail.guard.hosts.settings import Settings

PLUGIN = Path(__file__).with_name("openclaw_plugin")
_COPY = "backtrail-guard"
_ID = "backtrail"
_FILES = ("openclaw.json", "clawdbot.json")
_FOLDERS = (".openclaw", ".clawdbot")


class OpenClawSettings(Settings):
    def path(self, project: bool = False) -> Path:
        if project:
            raise UsageError("OpenClaw has no settings for one project")
        home = Path(_variable("OPENCLAW_HOME") or "~").expanduser()
        if file := _variable("OPENCLAW_CONFIG_PATH"):
            return _expanded(file, home)
        if state := _variable("OPENCLAW_STATE_DIR"):
            folders = [_expanded(state, home)]
        else:
            folders = [home / name for name in _FOLDERS]
        files = (folder / name for folder in folders for name in _FILES)
        default = next(filter(Path.exists, folders), folders[0]) / _FILES[0]
        return next(filter(Path.exists, files), default)

    def parse(self, text: str) -> object:
        return json5.loads(text)

    def add(self, settings: dict[str, Any], command: list[str], monitor: bool) -> None:
        plugins = _table(settings, "plugins")
        if plugins.get("enabled") is False or _ID in _list(plugins, "deny"):
            raise UsageError(
                "plugins.enabled or plugins.deny keeps OpenClaw from loading the plugin"
            )
        load = _table(plugins, "load")
        load["paths"] = [*_others(_list(load, "paths")), str(self._copy())]
        entry = _table(_table(plugins, "entries"), _ID)
        entry.update(enabled=True, config={"command": list(command), "monitor": monitor})
        _table(entry, "hooks")["allowConversationAccess"] = True
        # An empty list allows every plugin, so to start one would turn the others off.
        if (allowed := _list(plugins, "allow")) and _ID not in allowed:
            allowed.append(_ID)

    def remove(self, settings: dict[str, Any]) -> None:
        if not isinstance(plugins := settings.get("plugins"), dict):
            return
        before = len(plugins)
        if isinstance(entries := plugins.get("entries"), dict) and _ID in entries:
            del entries[_ID]
            _drop_if_empty(plugins, "entries")
        load = plugins.get("load")
        if isinstance(load, dict) and (paths := _list(load, "paths")) != _others(paths):
            load["paths"] = _others(paths)
            _drop_if_empty(load, "paths")
            _drop_if_empty(plugins, "load")
        # Alone in the list, it is the user's doing, and all that keeps other plugins off.
        if others := [name for name in _list(plugins, "allow") if name != _ID]:
            plugins["allow"] = others
        if before:
            _drop_if_empty(settings, "plugins")

    def add_files(self) -> None:
        """A copy, since OpenClaw refuses hard-linked plugin files, which is how uv installs."""
        shutil.copytree(PLUGIN, self._copy(), dirs_exist_ok=True)

    def remove_files(self) -> None:
        if (self._copy() / "openclaw.plugin.json").exists():
            shutil.rmtree(self._copy())

    def _copy(self) -> Path:
        return self.path().with_name(_COPY)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _expanded(path: str, home: Path) -> Path:
    first, *rest = PurePath(path).parts or ("",)
    return home.joinpath(*rest) if first == "~" else Path(path).absolute()


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.setdefault(key, {})
    if not isinstance(table, dict):
        raise UsageError(f"{key} in OpenClaw's settings must be an object")
    if "$include" in table:
        raise UsageError(f"{key} in OpenClaw's settings comes from another file, by $include")
    return table


def _list(parent: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(items := parent.get(key, []), list):
        raise UsageError(f"{key} in OpenClaw's settings must be a list")
    return items


def _others(paths: list[Any]) -> list[Any]:
    return [path for path in paths if PurePath(str(path)).name != _COPY]


def _drop_if_empty(parent: dict[str, Any], key: str) -> None:
    if not parent[key]:
        del parent[key]
