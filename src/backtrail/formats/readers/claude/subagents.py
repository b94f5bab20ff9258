"""Placing the records of Claude Code's subagents in their parent's run."""

from collections import deque
from collections.abc import Iterator

from backtrail.formats.builder import RunBuilder
from backtrail.formats.values import Object, as_object, objects, word


def agent_of(record: Object) -> str:
    return (word(record.get("agentId")) or "subagent") if record.get("isSidechain") else ""


def interleave(log: list[Object], run: RunBuilder) -> Iterator[Object]:
    """Put each subagent's work just before the result that reports it, or else in time order.

    The run is kept at the place of the record that was yielded last.
    """
    reported = {agent: _time(r) for r in reversed(log) if (agent := _reported_agent(r))}
    main, stints = _separate(log, reported)
    echoed = {word(_echo(record).get("agentId")) for record in main}
    for agent in sorted(reported.keys() - stints.keys() - echoed):
        run.warn(f"the transcript of subagent {agent} is missing, so its calls were not read")
    linked = {agent: own.pop(0) for agent, own in stints.items() if agent in reported}
    loose = deque(sorted((stint for own in stints.values() for stint in own), key=_start))

    def with_subagents(thread: list[Object]) -> Iterator[Object]:
        for record in thread:
            yield from with_subagents(linked.pop(_reported_agent(record), []))
            run.at(record)
            echo = _echo(record)
            yield echo if echo and echo["agentId"] not in stints else record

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


def _echo(record: Object) -> Object:
    """The subagent's message that a progress record repeats, which may be the only copy."""
    data = as_object(record.get("data"))
    if data.get("type") != "agent_progress":
        return {}
    agent = word(data.get("agentId")) or "subagent"
    return as_object(data.get("message")) | {"isSidechain": True, "agentId": agent}


def _reported_agent(record: Object) -> str:
    return word(as_object(record.get("toolUseResult")).get("agentId"))


def _is_prompt(record: Object) -> bool:
    blocks = objects(as_object(record.get("message")).get("content"))
    return record.get("type") == "user" and all(b.get("type") != "tool_result" for b in blocks)


def _time(record: Object) -> str:
    return word(record.get("timestamp"))


def _start(stint: list[Object]) -> str:
    return _time(stint[0]) or "~"  # Sorts after every date.
