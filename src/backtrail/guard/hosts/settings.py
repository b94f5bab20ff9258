"""What `guard install` needs to know of a host's settings."""

import json
from pathlib import Path

from backtrail.formats.values import Object


class Settings:
    def path(self, project: bool) -> Path:
        raise NotImplementedError

    def parse(self, text: str) -> object:
        return json.loads(text)

    def add(self, settings: Object, command: list[str], monitor: bool) -> None:
        """Doing it twice is the same as doing it once."""
        raise NotImplementedError

    def remove(self, settings: Object) -> None:
        raise NotImplementedError

    def add_files(self) -> None:
        """Put in place whatever else the settings refer to."""

    def remove_files(self) -> None:
        pass
