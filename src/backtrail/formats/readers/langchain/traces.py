"""Traces of a graph in Langfuse and LangSmith: its input and output, and each call to a model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from backtrail.formats.values import Object, as_list, as_object, embedded, first, objects, word


class Exchange(NamedTuple):
    given: list[Any]
    returned: list[Any]


def root_of(log: Object) -> Object:
    """The record of the whole graph's run; nothing if the log is no trace."""
    root = as_object(log.get("trace")) or log
    is_langfuse = "observations" in root or "observations" in log
    return root if is_langfuse or "inputs" in root else {}


def exchange_of(record: Object) -> Exchange:
    given, returned = first(record, "inputs", "input"), first(record, "outputs", "output")
    return Exchange(_messages(given), _messages(returned))


def model_calls(log: Object) -> list[Exchange]:
    """In the order in which they started."""
    observed = objects(log.get("observations") or root_of(log).get("observations"))
    calls = [o for o in observed if o.get("type") == "GENERATION"]
    calls += (run for run in _descendants(log) if run.get("run_type") in ("llm", "chat_model"))
    calls.sort(key=lambda call: word(first(call, "startTime", "start_time")))
    return list(map(exchange_of, calls))


def _descendants(run: Object) -> Iterator[Object]:
    for child in objects(run.get("child_runs")):
        yield child
        yield from _descendants(child)


def _messages(value: Any) -> list[Any]:
    value = embedded(embedded(value))  # Langfuse may have encoded it twice.
    if isinstance(value, dict):
        if "generations" in value:
            return [as_object(choice).get("message") for choice in _flat(value["generations"])]
        if "messages" not in value and not value.keys() & {"role", "type"}:
            return []
        value = value.get("messages", value)
    elif not isinstance(value, list):
        return []
    return _flat(value)


def _flat(value: Any) -> list[Any]:
    """A model takes and returns batches. A list that holds no object is a role and its text."""
    batches = (i if isinstance(i, list) and objects(i) == i else [i] for i in as_list(value))
    return [item for batch in batches for item in batch]
