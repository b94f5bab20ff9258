"""Both stages of reading, in one process."""

from collections.abc import Iterable, Iterator

from backtrail.files import PathLike
from backtrail.formats.entries import Entry, Skipped
from backtrail.formats.loading import load
from backtrail.formats.records import RawLog
from backtrail.formats.splitting import split
from backtrail.formats.walking import Input


def read(
    paths: Iterable[PathLike | Input], ignore: Iterable[PathLike | int] = (), since: float = 0
) -> Iterator[Entry | Skipped]:
    """Every run in these files and folders, in a stable order. `-` is standard input."""
    for piece in split(paths, ignore, since):
        yield load(piece) if isinstance(piece, RawLog) else piece
