"""Claude Code's subagents: finding their files, and placing their records in the parent's run."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from backtrail.formats import streams
from backtrail.formats.builder import RunBuilder
from backtrail.formats.records import records
from backtrail.formats.values import Object, as_object, objects, word

_PREFIX = "agent-"
_FILES = f"{_PREFIX}*.jsonl*"


def is_subagent_file(name: str) -> bool:
    return name.startswith(_PREFIX)


def subagent_files(session: Path) -> list[Path]:
    """The files of the subagents that this session's transcript started."""
    if is_subagent_file(session.name):
        return []
    name = session.name.partition(".jsonl")[0]
    below = _files((session.parent / name / "subagents").rglob(_FILES))
    beside = _files(session.parent.glob(_FILES))  # Where version 2.0 kept them.
    return [*below, *_by_session(beside).get(name, [])]


def agent_of(record: Object) -> str:
    return (word(record.get("agentId")) or "subagent") if record.get("isSidechain") else ""


def interleave(log: list[Object], run: RunBuilder) -> Iterator[Object]:
    """Put each subagent's work just before the result that reports it, or else in time order."""
    reported = {agent: _time(r) for r in reversed(log) if (agent := _reported_agent(r))}
    main, stints = _separate(log, reported)
    for agent in sorted(reported.keys() - stints.keys()):
        run.warn(f"the transcript of subagent {agent} is missing, so its calls were not read")
    linked = {agent: own.pop(0) for agent, own in stints.items() if agent in reported}
    loose = deque(sorted((stint for own in stints.values() for stint in own), key=_start))

    def with_subagents(thread: list[Object]) -> Iterator[Object]:
        for record in thread:
            yield from with_subagents(linked.pop(_reported_agent(record), []))
            yield record

    for record in main:
        while loose and _start(loose[0]) < _time(record):
            yield from with_subagents(loose.popleft())
        yield from with_subagents([record])
    for stint in loose:
        yield from with_subagents(stint)
    while linked:
        yield from with_subagents(linked.popitem()[1])


def _separate(
    log: list[Object], reported: dict[str, str]
) -> tuple[list[Object], dict[str, list[list[Object]]]]:
    """The main thread, and each subagent's stints: it starts another when it is resumed."""
    main: list[Object] = []
    stints: dict[str, list[list[Object]]] = {}
    for record in log:
        if not (agent := record.get("isSidechain") and word(record.get("agentId"))):
            main.append(record)
        elif agent not in stints or (
            _is_prompt(record) and _time(record) > reported.get(agent, "")
        ):
            stints.setdefault(agent, []).append([record])
        else:
            stints[agent][-1].append(record)
    return main, stints


def _reported_agent(record: Object) -> str:
    return word(as_object(record.get("toolUseResult")).get("agentId"))


def _is_prompt(record: Object) -> bool:
    blocks = objects(as_object(record.get("message")).get("content"))
    return record.get("type") == "user" and all(b.get("type") != "tool_result" for b in blocks)


def _time(record: Object) -> str:
    return word(record.get("timestamp"))


def _start(stint: list[Object]) -> str:
    return _time(stint[0]) or "~"  # Sorts after every date.


def _files(paths: Iterator[Path]) -> tuple[Path, ...]:
    try:
        return tuple(sorted(path for path in paths if path.is_file()))
    except OSError:
        return ()


@lru_cache(maxsize=1)  # Every session of a folder asks about the same files.
def _by_session(paths: tuple[Path, ...]) -> dict[str, list[Path]]:
    sessions = defaultdict(list)
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            head = (as_object(r.peek()) for r in islice(records(streams.content(file), ""), 10))
            ids = (word(record.get("sessionId")) for record in head if record.get("isSidechain"))
            sessions[next(ids, "")].append(path)
    return sessions
