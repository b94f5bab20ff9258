"""Files that belong together: a run's companions, and forks that copy another run's history."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from backtrail.formats.layouts import JsonFile
from backtrail.formats.walking import Identity, identity


class Kin:
    """What the hooks of a file's format say of it."""

    def __init__(self, file: JsonFile) -> None:
        self.companions: list[Path] = []
        self.follows = False
        self.origin = ""
        format = file.layout and file.layout.format
        if file.path and format and (format.companions or format.follows or format.origin):
            head = file.opening()
            if format.companions:
                self.companions = format.companions(file.path, head)
            if format.follows:
                self.follows = format.follows(file.path, head)
            if format.origin and (origin := format.origin(head)):
                self.origin = f"{format.name} {origin}"


class Survey:
    """How all the files of one input are related, from a look at the start of each."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.merged: set[Identity] = set()
        """Files that are read as part of another's run."""
        ranked = defaultdict(list)
        for path in {identity(path): path for path in paths}.values():
            with closing(JsonFile(path, sniff=True)) as file, suppress(OSError):
                kin = Kin(file)
                self.merged.update(map(identity, kin.companions))
                if kin.origin:
                    # Where no file says that it is the fork, the shorter is taken to be older.
                    ranked[kin.origin].append((kin.follows, path.stat().st_size, path))
        self._families = {
            origin: [path for *_, path in sorted(family) if identity(path) not in self.merged]
            for origin, family in ranked.items()
            if len(family) > 1
        }

    def elders(self, path: Path, origin: str) -> list[Path]:
        """The files whose history this one may have copied."""
        family = self._families.get(origin, [])
        identities = [identity(member) for member in family]
        return family[: identities.index(own)] if (own := identity(path)) in identities else []
