"""A sample's steps. Its `events` have every turn in order; its `messages` only the final state."""

from itertools import chain, pairwise
from typing import Any

from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import role_of
from backtrail.formats.readers.inspect.history import History, Tally, call_ids, fingerprint
from backtrail.formats.readers.inspect.messages import Messages
from backtrail.formats.readers.inspect.spans import Scope, agent_events
from backtrail.formats.values import Object, as_list, as_object, objects, word

_REFERENCE_SIZE = 32  # What one use of a pooled message counts for, towards the limit of a run.


class Attempt:
    """One try at a sample: its events, and the conversation that it ended with, if that is kept."""

    def __init__(self, sample: Object, final: list[Object], messages: Messages, run: RunBuilder):
        self._pool = as_list(as_object(sample.get("events_data")).get("messages"))
        self._final, self._messages, self._run = final, messages, run
        self._history = History(messages, run)
        self._final_read, self._final_tally = 0, Tally()
        self._positions = {
            key: index
            for index, message in reversed(list(enumerate(final)))
            for key in (word(message.get("id")), *call_ids(message))
            if key
        }
        given = sample.get("input")
        task = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
        self._own = {fingerprint(messages.convert(message)) for message in (*task, *final)}
        self._threads: dict[str, tuple[list[Any], Tally]] = {}
        self._tools: Any = None

    def add(self, events: Any) -> None:
        scoped = chain(agent_events(events), [({}, Scope())])
        for (event, scope), (following, _) in pairwise(scoped):
            if scope.agent and not self._threads:
                self._add_opening()
            self._run.agent = scope.agent
            if (kind := event.get("event")) == "model":
                self._add_model(event, scope, following.get("event") == "compaction")
            elif kind == "tool":
                self._add_call(event)
            elif kind == "ended" and not event.get("pending"):
                self._add_result(event)
        self._run.agent = ""
        self._catch_up(len(self._final))

    def _add_model(self, event: Object, scope: Scope, compacts: bool) -> None:
        choices = objects(as_object(event.get("output")).get("choices"))
        outputs = [_as_received(as_object(choice.get("message")), event) for choice in choices]
        earlier, tally = self._threads.get(scope.thread, ([], Tally()))
        given, added, grown = self._input(event, earlier)
        if not any(map(call_ids, outputs)) and not self._is_own(outputs):
            # Without calls it may be a critic, a simulated user, or the writer of a summary.
            is_turn = grown or event.get("tools") or scope.in_agent or self._is_own(added)
            if compacts or (self._final and not is_turn):
                return
        self._threads[scope.thread] = given, (tally := tally if grown else Tally())
        if event.get("tools") != self._tools:
            self._tools = event.get("tools")
            self._run.offer(self._messages.resolve(self._tools))
        for message in added:
            # Some providers get neighbouring messages joined, which hides who said what.
            joined = as_list(as_object(message.get("metadata")).get("combined_from"))
            if not (joined and self._catch_up_to(joined[-1])):
                latest = grown or (message is added[-1] and "id" in message)
                self._history.recall([message], tally, latest)
        self._history.handed_back.discard(scope.agent)
        for output in filter(None, outputs):
            self._history.witness(output, event)

    def _add_call(self, event: Object) -> None:
        """Usually the model's output has shown it already."""
        call_id, waiting = word(event.get("id")), self._history.unexecuted
        if not waiting[call_id]:
            self._catch_up_to(call_id)
        if not waiting[call_id]:
            call = {key: event.get(key) for key in ("id", "function", "arguments")}
            self._history.witness({"role": "assistant", "tool_calls": [call]}, event)
        waiting[call_id] -= 1

    def _add_result(self, event: Object) -> None:
        result = event.get("result")
        content = str(result) if isinstance(result, int | float) else result
        answer = {"role": "tool", "tool_call_id": event.get("id"), "content": content}
        self._history.witness(answer | {k: event.get(k) for k in ("function", "error")}, event)
        if event.get("agent"):
            self._history.handed_back.add(self._run.agent)

    def _add_opening(self) -> None:
        """Where only a subagent's events were kept, what led up to it is in the messages."""
        self._threads[""] = [], Tally()
        self._run.agent = ""
        self._catch_up(next((n + 1 for n, m in enumerate(self._final) if call_ids(m)), 0))

    def _input(self, event: Object, earlier: list[Any]) -> tuple[list[Any], list[Object], bool]:
        """The input as logged, its messages, and whether those are only what it has grown by."""
        if inline := objects(event.get("input")):
            grown = bool(earlier) and inline[: len(earlier)] == earlier
            return inline, inline[len(earlier) :] if grown else inline, grown
        ranges = [range(*ref) for ref in as_list(event.get("input_refs")) if _is_range(ref)]
        beyond = _beyond(ranges, earlier)
        added: list[Object] = []
        for span in ranges if beyond is None else beyond:
            if span.stop > len(self._pool):
                self._run.incomplete = "messages that its events refer to are missing from the log"
            self._messages.spend(_REFERENCE_SIZE * len(part := self._pool[span.start : span.stop]))
            added += objects(part)
        return ranges, added, beyond is not None

    def _is_own(self, messages: list[Object]) -> bool:
        said = (message for message in messages if role_of(message) != "system")
        return any(fingerprint(self._messages.convert(message)) in self._own for message in said)

    def _catch_up_to(self, key: Any) -> bool:
        """Read the final conversation as far as the message or call with this id, if it has one."""
        if self._run.agent or (position := self._positions.get(word(key))) is None:
            return False
        self._catch_up(position + 1)
        return True

    def _catch_up(self, end: int) -> None:
        self._history.recall(self._final[self._final_read : end], self._final_tally)
        self._final_read = max(self._final_read, end)


def _as_received(output: Object, event: Object) -> Object:
    """A bridge to an outside agent may give the calls new ids, which their results then carry."""
    calls, ids = objects(output.get("tool_calls")), as_list(event.get("agent_tool_call_ids"))
    if not ids or len(ids) != len(calls):
        return output
    return output | {"tool_calls": [c | {"id": new} for c, new in zip(calls, ids, strict=True)]}


def _is_range(ref: Any) -> bool:
    return isinstance(ref, list) and len(ref) == 2 and all(type(n) is int and n >= 0 for n in ref)


def _beyond(ranges: list[range], earlier: list[Any]) -> list[range] | None:
    """What these add to the earlier ranges, if they only add. This keeps a long run linear."""
    if not 0 < (count := len(earlier)) <= len(ranges) or ranges[: count - 1] != earlier[:-1]:
        return None
    old, new = earlier[-1], ranges[count - 1]
    if not isinstance(old, range) or old.start != new.start or old.stop > new.stop:
        return None
    return [range(old.stop, new.stop), *ranges[count:]]
