"""ATIF runs in several files: finding the other files, and matching them to the references."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from backtrail.formats.neighbours import opening
from backtrail.formats.values import Object, as_list, as_object, objects, word

_IDS = ("trajectory_id", "session_id")


def companions(path: Path, head: list[Any]) -> list[Path]:
    """The files that it refers to, and that those refer to, in the order in which they are read."""
    found: dict[Path, Path] = {}
    pending = [(path, name) for name in reversed(list(_names(as_object(head[0]))))]
    while pending:
        if (file := _locate(*pending.pop())) and file.resolve() not in found:
            [log] = opening(file, 1) or [None]
            # One that cannot be read is kept, so that the run is known to be incomplete.
            if not file.samefile(path) and (log is None or "steps" in as_object(log)):
                found[file.resolve()] = file
                pending += [(file, name) for name in reversed(list(_names(as_object(log))))]
    return list(found.values())


def follows(path: Path, head: list[Any]) -> bool:
    """Any file may: only its parent's reference tells a subagent's from a run of its own."""
    return True


def results_of(step: Object) -> list[Any]:
    observation = step.get("observation")
    return as_list(observation.get("results") if isinstance(observation, dict) else observation)


class Trajectories:
    """Embedded or companion trajectories, each of which is handed out once."""

    def __init__(self, logs: list[Object], parents: list[Object]) -> None:
        self._left = {id(log): log for log in logs}
        # Since version 1.7 a whole run may share one session id, which then names nobody.
        self._shared = word(parents[0].get("session_id"))
        self._some_missing = len({name for log in parents for name in _names(log)}) > len(logs)
        wanted = {_id_in(ref) for log in parents for ref in _references(log)}
        self._named: dict[tuple[str, str], deque[Object]] = {}
        self._unnamed: deque[Object] = deque()
        self._sequels: deque[Object] = deque()
        for log in logs:
            ids = [(key, word(log.get(key))) for key in _IDS if log.get(key)]
            own = [i for i in ids if i in wanted and i != ("session_id", self._shared)]
            for key in own:
                self._named.setdefault(key, deque()).append(log)
            if not own:
                (self._sequels if _is_sequel(log) else self._unnamed).append(log)

    def named(self, reference: Object) -> Object | None:
        return self._take(self._named.get(_id_in(reference), deque()))

    def next_subagent(self, reference: Object) -> Object | None:
        """An id that matches none is stale if no file is missing, and else the missing one's."""
        is_named = _id_in(reference)[1] not in ("", self._shared)
        return None if is_named and self._some_missing else self._take(self._unnamed)

    def next_sequel(self) -> Object | None:
        return self._take(self._sequels) or self._take(self._unnamed)

    def rest(self) -> Iterator[Object]:
        """Those that nothing referred to."""
        for key in list(self._left):
            if key in self._left:
                yield self._left.pop(key)

    def _take(self, queue: deque[Object]) -> Object | None:
        while queue:
            if log := self._left.pop(id(queue.popleft()), None):
                return log
        return None


def _id_in(reference: Object) -> tuple[str, str]:
    key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
    return key, word(reference.get(key))


def _is_sequel(log: Object) -> bool:
    return bool(as_object(as_object(log.get("agent")).get("extra")).get("continuation_index"))


def _references(log: Object) -> Iterator[Object]:
    for step in objects(log.get("steps")):
        for result in objects(results_of(step)):
            yield from objects(result.get("subagent_trajectory_ref"))
    for subagent in objects(log.get("subagent_trajectories")):
        yield from _references(subagent)


def _names(log: Object) -> Iterator[str]:
    names = [reference.get("trajectory_path") for reference in _references(log)]
    return filter(None, map(word, [*names, log.get("continued_trajectory_ref")]))


def _locate(referrer: Path, name: str) -> Path | None:
    """The file that a name means, if it is inside the referrer's folder. Names can be stale."""
    folder, given = referrer.parent, Path(name)
    prefix, found, _ = referrer.name.rpartition("trajectory")
    candidates = [
        *([prefix + given.name] if found and prefix else []),  # All were renamed alike.
        name,
        *([given.name] if given.is_absolute() else []),  # They were copied from elsewhere.
    ]
    for candidate in candidates:
        for suffix in dict.fromkeys(("", referrer.name.partition(".json")[2])):  # Or compressed.
            with suppress(OSError, ValueError, RuntimeError):
                file = folder / (candidate + suffix)
                if file.resolve().is_relative_to(folder.resolve()) and file.is_file():
                    return file
    return None
