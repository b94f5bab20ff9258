"""Codex's threads: telling them apart in a run's records, and weaving them into one order."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

import msgspec

from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers.codex.actions import type_of
from backtrail.formats.readers.codex.events import HEADER, ITEM, Line, conversation, event_of
from backtrail.formats.values import Object, as_list, as_object, embedded, first, word

# What stays the same when a record is replayed. Its time does not.
_SUBSTANCE = (
    *("type", "role", "content", "summary", "name", "arguments", "input", "action", "call_id"),
    *("message", "item", "state"),
)


def parent_of(header: Object) -> str:
    """The thread that started this one. The host's own reviewer of approvals is no subagent."""
    subagent = as_object(header.get("source")).get("subagent")
    if "other" in as_object(subagent):
        return ""
    return word(_spawn_of(header).get("parent_thread_id") or header.get("parent_thread_id"))


def weave(lines: list[Line], run: RunBuilder) -> list[Line]:
    """Every thread's conversation, with each subagent's in its parent's at the time it ran."""
    threads = _threads(lines)
    children: dict[_Thread | None, list[tuple[str, list[Line]]]] = defaultdict(list)
    for thread in reversed(threads):
        own = list(conversation(thread.own_lines()))
        children[thread.parent].append((thread.id, _insert(own, children[thread][::-1], run)))
    return [line for _, root in reversed(children[None]) for line in root]


class _Thread:
    def __init__(self, header: Object, parent: "_Thread | None") -> None:
        self.header = header
        self.id = word(header.get("id"))
        self.parent = parent
        self.lines: list[Line] = []

    @cached_property
    def substance(self) -> set[bytes]:
        return set(map(_substance, self.lines))

    def own_lines(self) -> list[Line]:
        """Its lines, without those that its parent holds too."""
        if not (self.parent or as_object(self.header.get("source")).get("subagent")):
            return self.lines
        agent = word(first(_spawn_of(self.header) | self.header, "agent_nickname", "agent_path"))
        agent = agent or (self.parent and self.id) or "subagent"
        lines, start = self.lines, 0
        if self.header.get("forked_from_id") or any(line.kind == HEADER for line in lines[1:2]):
            if self.parent:
                lines = [lines[0], *_after_replay(lines[1:], self.parent.substance)]
            else:  # The replay is all there is of the parent, and holds the real user's words.
                start = next((n for n, line in enumerate(lines) if self._wrote(line)), len(lines))
        return [*lines[:start], *(line._replace(agent=agent) for line in lines[start:])]

    def _wrote(self, line: Line) -> bool:
        ordinal, start = (
            line.record.get("ordinal"),
            self.header.get("subagent_history_start_ordinal"),
        )
        if isinstance(ordinal, int) and isinstance(start, int):
            return ordinal >= start
        turn = word(line.payload.get("turn_id"))
        return turn[14:15] == self.id[14:15] == "7" and turn > self.id  # UUIDv7 sorts by time.


def _spawn_of(header: Object) -> Object:
    return as_object(as_object(as_object(header.get("source")).get("subagent")).get("thread_spawn"))


def _threads(lines: list[Line]) -> list[_Thread]:
    """A new header starts a thread, unless it is an ancestor's, copied after a fork's own."""
    threads: list[_Thread] = []
    by_id: dict[str, _Thread] = {}
    seen: set[str] = set()
    for line in lines:
        header = line.payload if line.kind == HEADER else {}
        key, parent = word(header.get("id")), by_id.get(parent_of(header))
        is_new = key and key not in seen
        if not threads or (is_new and (parent or threads[-1].lines[-1].kind != HEADER)):
            threads.append(_Thread(header, parent))
            by_id |= {key: threads[-1]} if key else {}
        seen.add(key)
        threads[-1].lines.append(line)
    return threads


def _substance(line: Line) -> bytes:
    return msgspec.json.encode([line.kind, *map(line.payload.get, _SUBSTANCE)], order="sorted")


def _after_replay(lines: list[Line], parents: set[bytes]) -> Iterator[Line]:
    """From its first call of its own, whatever a subagent has in common with its parent is new."""
    replaying = True
    for line in lines:
        if not (replaying and _substance(line) in parents):
            replaying &= not (line.kind == ITEM and type_of(line.payload).endswith("call"))
            yield line


def _insert(own: list[Line], children: list[tuple[str, list[Line]]], run: RunBuilder) -> list[Line]:
    spawned = {child: n + 1 for n, line in enumerate(own) for child in _spawned(line)}
    for child in sorted(spawned.keys() - dict(children).keys()):
        run.warn(f"the rollout of subagent {child[:60]} is missing, so its calls were not read")
    if not children:
        return own
    times = _times(own)
    placed = [((n, True, ""), line) for n, line in enumerate(own)]
    for child, lines in children:
        for time, line in zip(_times(lines), lines, strict=True):
            position = bisect_left(times, time) if time else spawned.get(child, len(own))
            placed.append(((max(position, spawned.get(child, 0)), False, time), line))
    return [line for _, line in sorted(placed, key=lambda entry: entry[0])]


def _times(lines: list[Line]) -> list[str]:
    return list(accumulate((word(line.record.get("timestamp")) for line in lines), max))


def _spawned(line: Line) -> list[str]:
    """The threads whose start this line reports."""
    event, output = event_of(line), word(line.payload.get("output"))
    if output.startswith('{"agent_id"'):
        threads = as_object(embedded(output)).get("agent_id")
    elif event.get("tool") == "spawn_agent" or event.get("kind") == "started":
        threads = first(event, "receiver_thread_ids", "agent_thread_id")
    else:
        threads = event.get("new_thread_id")
    return list(filter(None, map(word, as_list(threads))))
