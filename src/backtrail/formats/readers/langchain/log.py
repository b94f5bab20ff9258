"""LangChain and LangGraph: a list of messages, a graph's state or updates, or a trace of it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import role_of
from backtrail.formats.readers.langchain import traces
from backtrail.formats.readers.langchain.content import calls_of, id_of
from backtrail.formats.readers.langchain.messages import add, convert, is_message, is_summary
from backtrail.formats.values import Object, as_list, as_object, first, objects, word

Placed = tuple[Object, Object]
"""A converted message, and the object of the log that it starts in."""


def detect(log: Any) -> bool:
    if isinstance(log, list):
        return not _is_streamed(log) and any(map(is_message, _unpacked(log)))
    if not isinstance(log, dict):
        return False
    if root := traces.root_of(log):
        exchanges = chain([traces.exchange_of(root)], traces.model_calls(log))
        return any(is_message(m) for exchange in exchanges for m in chain(*exchange))
    messages = _state_of(log).get("messages")
    return isinstance(messages, list) and any(map(is_message, messages))


def read(log: Any, run: RunBuilder) -> None:
    if isinstance(log, list):
        _add_all(run, list(convert(_unpacked(log))), {})
    elif traces.root_of(log):
        _read_trace(log, run)
    else:
        run.id = word(log.get("thread_id"))
        run.offer(log.get("tools"))
        _add_all(run, list(convert(as_list(_state_of(log).get("messages")))), {})


def extends(earlier: Any, later: Any) -> bool:
    """A graph that streams its `values` writes its whole state after each step."""
    before, after = (objects(_state_of(as_object(s)).get("messages")) for s in (earlier, later))
    has_ids = any(word(message.get("id")) for message, _ in convert(before[:1]))
    return has_ids and len(before) < len(after) and after[: len(before)] == before


def _state_of(log: Object) -> Object:
    return log if "messages" in log else as_object(first(log, "values", "channel_values"))


def _is_streamed(record: Any) -> bool:
    """A graph streams each message, or chunk of one, paired with where it came from."""
    return (
        isinstance(record, list) and len(record) == 2 and "langgraph_node" in as_object(record[1])
    )


def _unpacked(records: list[Any]) -> Iterator[Any]:
    for record in records:
        if _is_streamed(record):
            yield record[0]
        elif isinstance(record, dict) and not any(map(word, record.values())):
            # An update maps each node's name to what it added to the state.
            updates = [u for node in record.values() for u in objects(node) if "messages" in u]
            yield from (m for update in updates for m in as_list(update["messages"]))
            if not updates and any(record.values()) and "__interrupt__" not in record:
                yield record
        else:
            yield record


def _add_all(run: RunBuilder, messages: list[Placed], hidden: dict[str, list[Object]]) -> None:
    """`hidden`: turns that the state lacks, by the id of the call that they followed."""
    seen, owner = set(), None
    for message, place in messages:
        run.at(place)
        if word(message.get("id")):  # A subgraph's update repeats the messages that it was given.
            if (encoded := msgspec.json.encode(message)) in seen:
                continue
            seen.add(encoded)
        name = word(message.get("name"))
        if owner is None and role_of(message) == "user" and not is_summary(message):
            owner = name
        if role_of(message) == "reply":
            _add_hidden(run, hidden.pop("", []), "")
        # A supervisor gets its workers' reports as human messages, signed with their names.
        add(run, message, peer=bool(name) and owner == "")
        for call in calls_of(message) if hidden else []:
            _add_hidden(run, hidden.pop(id_of(call), []), "subagent")
    _add_hidden(run, list(chain(*hidden.values())), "")


def _add_hidden(run: RunBuilder, messages: list[Object], agent: str) -> None:
    run.agent = agent
    for message in messages:
        add(run, message)
    run.agent = ""


def _read_trace(log: Object, run: RunBuilder) -> None:
    root = traces.root_of(log)
    run.id = word(root.get("id"))
    run.at(root)
    given, returned = (list(convert(side)) for side in traces.exchange_of(root))
    calls = [[[m for m, _ in convert(side)] for side in call] for call in traces.model_calls(log)]
    prompts = [message for prompt, _ in calls for message in prompt]
    run.offer([message["content"] for message in filter(_is_definition, prompts)])
    if not returned and calls:  # The graph failed, or keeps its messages under another name.
        returned = [(m, root) for m in chain(*calls[-1]) if not _is_definition(m)]
    # The system prompt is given to the model without being kept in the state.
    system = [(m, root) for m in (calls[0][0] if calls else []) if role_of(m) == "system"]
    state = _merged(system, _merged(given, returned))
    _add_all(run, state, _hidden_turns(state, [m for _, output in calls for m in output], prompts))


def _is_definition(message: Object) -> bool:
    """Langfuse lists the tools among a prompt's messages."""
    return "function" in as_object(message.get("content")) and "tool_call_id" not in message


def _merged(earlier: list[Placed], later: list[Placed]) -> list[Placed]:
    """A graph's output may hold its input, or only what it added."""
    kept = {_gist(message) for message, _ in later}
    return [placed for placed in earlier if _gist(placed[0]) not in kept] + later


def _gist(message: Object) -> tuple[str | None, ...]:
    return role_of(message), text_of(message.get("content")), *map(id_of, calls_of(message))


def _hidden_turns(
    state: list[Placed], outputs: list[Object], prompts: list[Object]
) -> dict[str, list[Object]]:
    """Calls that a subagent made, or that a summary replaced, with their results."""
    known = {id_of(call) for message, _ in state for call in calls_of(message)}
    results = {word(m.get("tool_call_id")): m for m in reversed(prompts) if "tool_call_id" in m}
    hidden: dict[str, list[Object]] = defaultdict(list)
    after = ""
    for output in outputs:
        ids = [id_of(call) for call in calls_of(output)]
        if known.issuperset(ids):
            after = ids[-1] if ids else after
        else:
            hidden[after] += [output, *(results[key] for key in ids if key in results)]
    return hidden
