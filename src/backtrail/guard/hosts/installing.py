"""Adding the guard to a host's settings, and taking it out again."""

import copy
import json
import sys
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import read_text, rewrite, write_file
from backtrail.formats.values import Object
from backtrail.guard.hosts import hook_settings, host_named, openclaw_settings
from backtrail.guard.hosts.settings import Settings

SETTINGS: dict[str, Settings] = {
    "claude-code": hook_settings.CLAUDE_CODE,
    "codex": hook_settings.CODEX,
    "openclaw": openclaw_settings.OpenClawSettings(),
}


class Installation:
    """A host's settings file. Opening it changes nothing."""

    def __init__(self, host: str, project: bool = False) -> None:
        host_named(host)
        self._host, self._kind = host, SETTINGS[host]
        self.path = self._kind.path(project)
        self.backup = self.path.with_name(f"{self.path.name}.before-backtrail")
        self._now = _read(self.path, self._kind)
        self._without = copy.deepcopy(self._now)
        self._kind.remove(self._without)

    def has(self, option: str) -> bool:
        """Whether the guard is installed with this option."""
        return option in json.dumps(self._now) and option not in json.dumps(self._without)

    @property
    def enforces(self) -> bool:
        """As it was when it was opened."""
        return self._now != self._without and not self.has("--monitor")

    def install(self, options: list[str], monitor: bool) -> bool:
        """Gives whether that changed anything."""
        # `-P` keeps the agent's working directory, and so its files, off the import path.
        command = [sys.executable, "-P", "-m", "backtrail", "guard", "hook", self._host, *options]
        wanted = copy.deepcopy(self._now)
        try:
            self._kind.add(wanted, command + ["--monitor"] * monitor, monitor)
        except UsageError as error:
            raise UsageError(f"{self.path}: {error}; nothing was changed") from None
        self._kind.add_files()
        if wanted == self._now:
            return False
        if self._without == self._now and self.path.exists():
            write_file(self.backup, self.path.read_bytes())
        rewrite(self.path, _encoded(wanted))
        return True

    def undo(self) -> bool:
        """Whatever else has changed in the file since stays. If nothing has, it is as it was."""
        self._kind.remove_files()
        if self._without == self._now:
            return False
        if self.backup.exists() and _emptied(_read(self.backup, self._kind)) == _emptied(
            self._without
        ):
            rewrite(self.path, self.backup.read_bytes())
            self.backup.unlink()
        elif self._without or self.backup.exists():
            rewrite(self.path, _encoded(self._without))
        else:
            self.path.unlink()
        return True


def _read(path: Path, kind: Settings) -> Object:
    text = read_text(path, "settings") if path.exists() else ""
    try:
        settings = kind.parse(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON ({error}); nothing was changed") from None
    if not isinstance(settings, dict):
        raise UsageError(f"{path}: it does not hold a JSON object; nothing was changed")
    return settings


def _encoded(settings: Object) -> bytes:
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")


def _emptied(value: object) -> object:
    """Without its empty containers, which undoing cannot tell from those that installing made."""
    if not isinstance(value, dict):
        return value
    items = ((key, _emptied(item)) for key, item in value.items())
    return {key: item for key, item in items if item not in ({}, [])}
