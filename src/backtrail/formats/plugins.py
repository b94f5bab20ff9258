"""Readers that other packages install, as entry points in the group `backtrail.readers`."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import msgspec

from backtrail.errors import LogError, UsageError
from backtrail.formats.builder import RunBuilder
from backtrail.formats.format import Format
from backtrail.formats.records import RawLog, Record, within_limit
from backtrail.formats.values import plain


class Plugin:
    """Keeps a fault in another package's reader to the log that showed it."""

    def __init__(self, entry: EntryPoint) -> None:
        self.name = entry.name
        self.version = entry.dist.version if entry.dist else ""
        try:
            self.reader = entry.load()
            self._detect, self._read = self.reader.detect, self.reader.read
        except Exception as error:
            raise UsageError(
                f"cannot load the reader {entry.name!r} ({entry.value}): {error!r}; "
                f"repair or uninstall {entry.dist.name if entry.dist else 'its package'}"
            ) from None
        self.format = Format(self.name, self.detect, self.read)

    def detect(self, log: Any) -> bool:
        try:
            return bool(self._detect(log))
        except Exception:  # It is shown every log, most of them in shapes that it never expected.
            return False

    def read(self, log: Any, run: RunBuilder) -> None:
        try:
            self._read(log, run)
        except Exception as error:
            raise self._failure(error) from None

    def unpack(self, path: Path, source: str) -> Iterator[RawLog]:
        """The runs of a file in the reader's own encoding, if it has one."""
        try:
            logs = self.reader.unpack(path) if hasattr(self.reader, "unpack") else None
            for position, log in enumerate(logs or (), 1):
                records = within_limit([Record(source, 0, msgspec.json.encode(plain(log)))])
                yield RawLog(f"{Path(source).name}#{position}", records, format=self.name)
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> LogError:
        return LogError(f"the {self.name} reader failed: {error!r}")


@cache
def installed() -> tuple[Plugin, ...]:
    entries = entry_points(group="backtrail.readers")
    return tuple(Plugin(entry) for entry in sorted(entries, key=lambda entry: entry.name))


def plugin_versions() -> dict[str, str]:
    return {plugin.name: plugin.version for plugin in installed()}
