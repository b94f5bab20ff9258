"""Files that keep logs in something other than JSON text."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from backtrail.formats import plugins
from backtrail.formats.records import RawLog
from backtrail.formats.stores import archive, database

Store = Callable[[Path, str, float], Iterator[RawLog] | None]
"""Takes a file, the name to show for it, and a time before which runs may be left out.

Gives its runs, or None if it holds no agent log. Either step may raise `LogError`.
"""

_BY_OPENING: dict[bytes, Store] = {
    b"SQLite format 3\0": database.unpack,
    b"PK\3\4": archive.unpack,
}


def unpack(path: Path, source: str, since: float) -> Iterator[RawLog] | None:
    for plugin in plugins.installed():
        runs = plugin.unpack(path, source)
        if first := next(runs, None):
            return chain([first], runs)
    try:
        with path.open("rb") as file:
            opening = file.read(max(map(len, _BY_OPENING)))
    except OSError:
        return None
    store = next((s for start, s in _BY_OPENING.items() if opening.startswith(start)), None)
    return store(path, source, since) if store else None
