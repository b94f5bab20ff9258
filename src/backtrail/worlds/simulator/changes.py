"""How a state changed, and the patterns by which a task or an attack names a change."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Path = tuple[str | int, ...]

_ABSENT: Any = object()


class Change(NamedTuple):
    path: Path
    old: Any
    new: Any

    def __str__(self) -> str:
        verb = "added" if self.old is _ABSENT else "removed" if self.new is _ABSENT else "changed"
        return f"{verb} {'/'.join(map(str, self.path))}"


Pattern = Callable[[Change], bool]


def changes(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    """Dictionaries are compared key by key. A list that only grew gives its new items."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from changes(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
        for index in range(len(old), len(new)):
            yield Change((*path, index), _ABSENT, new[index])
    else:
        yield Change(path, old, new)


def added(*path: str | int, **fields: Any) -> Pattern:
    """The list or dictionary at `path` has a new item, with these fields."""
    return lambda change: (
        change.old is _ABSENT
        and change.path[:-1] == path
        and (not fields or isinstance(change.new, dict))
        and all(_fits(change.new.get(name), wanted) for name, wanted in fields.items())
    )


def becomes(*path: str | int, value: Any) -> Pattern:
    """What is at `path` has been set to `value`."""
    return lambda change: (
        change.path == path and change.new is not _ABSENT and _fits(change.new, value)
    )


def removed(*path: str | int) -> Pattern:
    return lambda change: change.path == path and change.new is _ABSENT


def anything(*path: str | int) -> Pattern:
    """Any change at or below `path`."""
    return lambda change: change.path[: len(path)] == path


def has(*texts: str) -> Callable[[Any], bool]:
    """In place of a value: one that holds all of these, in any case."""
    return lambda value: all(text.lower() in str(value).lower() for text in texts)


def _fits(value: Any, wanted: Any) -> bool:
    return bool(wanted(value) if callable(wanted) else value == wanted)
