"""Adding the plugin to OpenClaw's settings, and taking it out."""

import os
from pathlib import Path, PurePath
from typing import Any

from backtrail.errors import UsageError

PLUGIN = Path(__file__).with_name("openclaw_plugin")
COPY_NAME = "backtrail-guard"
_ID = "backtrail"
_FILES = ("openclaw.json", "clawdbot.json")
_FOLDERS = (".openclaw", ".clawdbot")


def settings_path() -> Path:
    """The file that OpenClaw reads, or would create. It is JSON5."""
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


def add(settings: dict[str, Any], command: list[str], monitor: bool, folder: Path = PLUGIN) -> None:
    """Load the plugin from `folder`: `PLUGIN`, or a copy of it that is named `COPY_NAME`.

    OpenClaw refuses hard-linked plugin files, which is how uv installs a wheel.
    """
    plugins = _table(settings, "plugins")
    if plugins.get("enabled") is False or _ID in _list(plugins, "deny"):
        raise UsageError("plugins.enabled or plugins.deny keeps OpenClaw from loading the plugin")
    load = _table(plugins, "load")
    load["paths"] = [*_others(_list(load, "paths")), str(folder)]
    entry = _table(_table(plugins, "entries"), _ID)
    entry.update(enabled=True, config={"command": list(command), "monitor": monitor})
    _table(entry, "hooks")["allowConversationAccess"] = True
    # An empty list allows every plugin, so to start one would turn the others off.
    if (allowed := _list(plugins, "allow")) and _ID not in allowed:
        allowed.append(_ID)


def remove(settings: dict[str, Any]) -> None:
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
    """Ours are known by their ending, since an earlier install may have been elsewhere."""
    ours = (PLUGIN.parts[-4:], (COPY_NAME,))
    return [path for path in paths if not any(_ends_with(path, end) for end in ours)]


def _ends_with(path: object, end: tuple[str, ...]) -> bool:
    return PurePath(str(path)).parts[-len(end) :] == end


def _drop_if_empty(parent: dict[str, Any], key: str) -> None:
    if not parent[key]:
        del parent[key]
