"""Adding each of a sample's messages once, however often and in whatever guise it is repeated."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import msgspec

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message, role_of
from backtrail.formats.readers.inspect.messages import Messages, texts_of
from backtrail.formats.speakers import SUMMARIES, user_speaker
from backtrail.formats.values import Object, as_list, as_object, objects, word
from backtrail.trajectory import StepKind

Tally = Counter[Hashable]
"""How often each message occurs."""

_CLEARED = ("(Tool result removed)",)
_NUDGES = (
    "Please proceed to the next step using your best",
    "Context compaction approaching.",
    "[Automatic reminder",
)


class History:
    """Messages are known by their content: old logs give them no ids, and an edit renews one."""

    def __init__(self, messages: Messages, run: RunBuilder) -> None:
        self.handed_back: set[str] = set()
        """Agents whose next input retells a handoff, with its tool output in the user's role."""
        self.unexecuted: Counter[str] = Counter()
        """The ids of calls that were added, and for which no tool's event has come."""
        self._messages = messages
        self._run = run
        self._added, self._witnessed = Tally(), Tally()
        self._ids: set[str] = set()
        self._calls: set[bytes] = set()
        self._texts: set[str] = set()
        self._last_reply = ""

    def witness(self, raw: Object, place: Object) -> None:
        """Add a model's or a tool's output, from the event that made it."""
        message = self._messages.convert(raw)
        self._witnessed[key := fingerprint(message)] += 1
        if role_of(message) == "result" and self._witnessed[key] <= self._added[key]:
            return  # The model's next input was logged first.
        self._added[key] += 1
        self._calls.update(map(_call_key, message["tool_calls"]))
        self._texts.update(texts := texts_of(message))
        if role_of(message) == "reply":
            self._last_reply = "\n".join(texts)
        self._add(message, place)

    def recall(self, conversation: Iterable[Object], tally: Tally, latest: bool = False) -> None:
        """Add what is new in a stretch of a conversation, given the tally of what precedes it.

        `latest`: these came after the model's last turn, so a repeated prompt is a new one.
        """
        for raw in conversation:
            message = self._messages.convert(raw)
            tally[key := fingerprint(message)] += 1
            name = word(message.get("id"))
            said_again = latest and role_of(message) == "user" and name not in self._ids
            self._ids.update([name] if name else [])
            if said_again or tally[key] > self._added[key]:
                self._added[key] += 1
                if fresh := self._without_copies(message):
                    self._add(fresh, raw)

    def _without_copies(self, message: Object) -> Object | None:
        role, texts = role_of(message), texts_of(message)
        retold = self._run.agent in self.handed_back and not _is_typed(message)
        if role != "reply":
            copied = retold and self._texts.issuperset(texts) and role == "user"
            return None if copied or (role == "result" and texts == _CLEARED) else message
        if calls := message["tool_calls"]:
            fresh = [call for call in calls if _call_key(call) not in self._calls]
            return message | {"tool_calls": fresh} if fresh else None
        if retold:
            return None
        if message.get("source") != "generate":
            return message
        # The last turn loses its call to `submit`, and has the answer appended to its text.
        text = "\n".join(text for text in texts if text not in self._texts)
        text = text.removeprefix(self._last_reply).strip()
        return message if text == "\n".join(texts) else message | {"content": [text]}

    def _add(self, message: Object, place: Object) -> None:
        def speaker(text: str) -> StepKind:
            if as_object(message.get("metadata")).get("summary") or text.startswith(SUMMARIES):
                return "thought"
            if text.lstrip().startswith(_NUDGES):
                return "system"
            retold = self._run.agent in self.handed_back and not _is_typed(message)
            if retold or message.get("tool_call_id"):
                return "result"
            typed = not self._run.agent or message.get("source") == "operator"
            return user_speaker(text) if typed else "thought"

        self._messages.spend(len(msgspec.json.encode(message)))
        self.unexecuted.update(call_ids(message))
        self._run.at(place)
        content = message["content"]
        if len(content) == 1 and isinstance(content[0], str):
            message = message | {"content": content[0]}  # Only a string is searched for <think>.
        add_message(self._run, message, speaker)


def fingerprint(message: Object) -> Hashable:
    """It leaves out the ids of calls, which a bridge to an outside agent may change."""
    calls = [_spelling(call) for call in message["tool_calls"]]
    answer = word(message.get("tool_call_id")), text_of(message["error"] or None)
    return role_of(message), texts_of(message), *calls, answer


def call_ids(message: Object) -> list[str]:
    return [word(call.get("id")) for call in objects(message.get("tool_calls"))]


def _call_key(call: Any) -> bytes:
    return word(as_object(call).get("id")).encode() + _spelling(call)


def _spelling(call: Any) -> bytes:
    parts = [call.get("function"), call.get("arguments")] if isinstance(call, dict) else call
    return msgspec.json.encode(as_list(parts), order="sorted")


def _is_typed(message: Object) -> bool:
    return message.get("source") in ("input", "operator")
