"""One copy of each thing said or done, though every model span repeats the history."""

from collections import Counter, deque
from collections.abc import Hashable

from backtrail.formats.spans.activity import Activity
from backtrail.formats.spans.calls import Call, Calls, agree, content
from backtrail.formats.spans.messages import Item
from backtrail.formats.spans.texts import Texts


class Transcript:
    def __init__(self) -> None:
        self.entries: list[tuple[Activity, Item, Call | None]] = []
        """In order: where each item was first seen, and the call that it is or answers."""
        self._calls = Calls()
        self._texts = Texts()
        self._running: dict[Activity, Call] = {}
        self._last_tool: Activity | None = None
        self._responses: dict[Hashable, Activity] = {}

    def start(self, activity: Activity) -> None:
        if activity.kind == "tool":
            self._start_tool(activity)
        else:
            self._add_history(activity, activity.inputs.found)

    def end(self, activity: Activity) -> None:
        items = activity.outputs.found
        if activity.kind == "tool":
            call = self._running[activity]
            if call.result is None or not call.result.text:
                self._answer(activity, items[0], call)
        elif activity.kind == "model":
            if not self._is_second_record(activity):
                self._add_response(activity, items)
        elif any(item.kind != "reply" for item in items):
            self._add_history(activity, items)
        else:
            self._add_response(activity, items)

    def _start_tool(self, activity: Activity) -> None:
        mention = activity.inputs.found[0]
        call = self._twin(activity) or self._calls.awaited(mention) or self._call(activity, mention)
        call.complete(mention)
        call.ran = True
        self._calls.settle(call)
        self._running[activity] = call
        self._last_tool = activity

    def _twin(self, activity: Activity) -> Call | None:
        """The call of a span that a second instrumentation wrote for the same execution."""
        mention = activity.inputs.found[0]
        for other in (activity.scope, self._last_tool):
            if other and other in self._running and agree(mention, twin := other.inputs.found[0]):
                nested = other is activity.scope and mention.tool == twin.tool
                overlaps = activity.span.start < other.span.end
                if nested or (overlaps and mention.id and mention.id == twin.id):
                    return self._running[other]
        return None

    def _is_second_record(self, activity: Activity) -> bool:
        """Whether another instrumentation recorded the same response at the same time."""
        said = [(i.text, i.id, content(i)) for i in activity.outputs.found if i.kind != "thought"]
        asked = sum(item.kind != "system" for item in activity.inputs.found)
        key = activity.scope, asked, *said
        earlier, self._responses[key] = self._responses.get(key), activity
        return earlier is not None and activity.span.start < earlier.span.end

    def _add_response(self, activity: Activity, items: list[Item]) -> None:
        for item in items:
            if item.kind == "call":
                self._call(activity, item)
            elif item.kind == "result" and (call := self._calls.latest(item.id)):
                self._show(activity, item, call)
            else:
                self._say(activity, item)

    def _add_history(self, activity: Activity, items: list[Item]) -> None:
        # Of a call that was cut before its arguments, too little is left to tell it by.
        items = [item for item in items if not item.cut or item.text or item.arguments]
        known = self._calls.recall([item for item in items if item.kind == "call"])
        turn: deque[Call] = deque()
        by_id: dict[str, deque[Call]] = {}
        counts: Counter[Hashable] = Counter()
        for index, item in enumerate(items):
            if item.kind == "call":
                if index and items[index - 1].kind in ("result", "user"):
                    turn.clear()
                    by_id.clear()
                call = known.get(item) or self._call(activity, item)
                call.remembered = True
                if call.item.cut or not call.item.arguments:
                    call.complete(item)
                turn.append(call)
                by_id.setdefault(item.id, deque()).append(call)
            elif item.kind == "result" and (answered := self._answered(item, turn, by_id)):
                self._show(activity, item, answered)
            elif self._texts.is_new(item, counts) or (
                item is items[-1] and self._texts.is_said_again(activity, items)
            ):
                self._say(activity, item)

    def _answered(
        self, item: Item, turn: deque[Call], by_id: dict[str, deque[Call]]
    ) -> Call | None:
        """A result's call: by id, or else by order."""
        if waiting := by_id.get(item.id):
            return waiting.popleft()
        if item.id:
            return self._calls.latest(item.id) or (by_id[""].popleft() if by_id.get("") else None)
        return turn.popleft() if turn else None

    def _show(self, activity: Activity, item: Item, call: Call) -> None:
        """A result as a model got it, which counts for more than a tool span's copy."""
        self._calls.settle(call)
        if call.result is None:
            self._answer(activity, item, call)
        elif not call.shown:
            call.result.failed |= item.failed
            if not item.cut and item.text not in call.result.text:
                call.result.text = item.text
            self._texts.note(activity, item)
        elif not call.has_random_id() and self._texts.is_new(item, Counter()) and not item.cut:
            # It may answer an equal call, which a trimmed history makes look like the first.
            self._add(activity, item, call)
        call.shown = True

    def _answer(self, activity: Activity, item: Item, call: Call) -> None:
        if call.result:
            call.result.text = item.text
        else:
            call.result = item
            self._add(activity, item, call)

    def _call(self, activity: Activity, item: Item) -> Call:
        call = self._calls.add(item)
        self.entries.append((activity, item, call))
        return call

    def _say(self, activity: Activity, item: Item) -> None:
        if item.text:
            self.entries.append((activity, self._texts.own_words(activity, item), None))
        self._texts.note(activity, item)

    def _add(self, activity: Activity, item: Item, call: Call) -> None:
        self.entries.append((activity, item, call))
        self._texts.note(activity, item)
