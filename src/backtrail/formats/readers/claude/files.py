"""How Claude Code's files are related: a session's subagents, and its forks."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from backtrail.formats.neighbours import ParentIndex, opening
from backtrail.formats.readers.claude.messages import is_message
from backtrail.formats.records import Record
from backtrail.formats.values import Object, as_object, objects, word
from backtrail.lazy import compiled

_PREFIX = "agent-"
_NO_PARENT = compiled(rb'"parentUuid": ?null')
_UUID = compiled(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def companions(path: Path, head: list[Any]) -> list[Path]:
    """The files of the subagents that this session started."""
    if path.name.startswith(_PREFIX):
        return []
    name, below = _name(path), []
    with suppress(OSError):
        found = (path.parent / name / "subagents").rglob(f"{_PREFIX}*.jsonl*")
        below = sorted(filter(Path.is_file, found))
    beside = _BESIDE.children((path.parent,), depth=0).get(name, {})  # As in version 2.0.
    return [*below, *filter(Path.is_file, beside.values())]


def follows(path: Path, head: list[Any]) -> bool:
    first, name = _first_message(head), _name(path)
    if path.name.startswith(_PREFIX) or first.get("forkedFrom"):
        return True
    # A file under any other kind of name was renamed by its owner.
    if _UUID.fullmatch(name) and word(first.get("sessionId")) not in ("", name):
        return True
    # A fork queues its own first prompt, and then copies messages that are older.
    before = takewhile(lambda record: record is not first, objects(head))
    queued = [word(r.get("timestamp")) for r in before if r.get("operation") == "enqueue"]
    return "" < word(first.get("timestamp")) < min(queued, default="")


def origin(head: list[Any]) -> str:
    """The id of the first message, which a fork either keeps or refers to."""
    first = _first_message(head)
    if first.get("isSidechain"):
        return ""
    return word(as_object(first.get("forkedFrom")).get("messageUuid") or first.get("uuid"))


def opens(line: Record) -> str:
    record = as_object(line.peek()) if _NO_PARENT.search(line.data) else {}
    goes_on = record.get("isSidechain") or record.get("subtype") == "compact_boundary"
    return "" if goes_on or record.get("parentUuid", 1) else word(record.get("sessionId"))


def _name(path: Path) -> str:
    return path.name.partition(".jsonl")[0]


def _first_message(head: list[Any]) -> Object:
    return as_object(next(filter(is_message, head), None))


def _ids_in(path: Path) -> tuple[str, str]:
    sessions = (r.get("sessionId") for r in objects(opening(path, 10)) if r.get("isSidechain"))
    return word(next(sessions, "")), _name(path)


_BESIDE = ParentIndex(_PREFIX, _ids_in)
