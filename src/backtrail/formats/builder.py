"""The steps of one run as a reader finds them: numbered, placed, and paired."""

from collections import Counter, deque
from itertools import islice
from typing import Any

import msgspec

from backtrail.errors import LogError
from backtrail.formats.records import Places
from backtrail.formats.values import Object, as_object, embedded, first, objects, plain, word
from backtrail.trajectory import Step, StepKind, Tool, Trajectory, call_text

_SEARCH = 256  # Waiting calls that a result looks through; a bound keeps pairing linear.
_MAX_WARNINGS = 20
_SPOKEN = ("system", "user", "thought", "reply", "result")


class NotARun(LogError):  # noqa: N818
    """From a reader: this part of a file is sound, and has nothing to do with an agent."""


class RunBuilder:
    """What a reader writes to. It sets `id`, `workspace` and `agent` as it learns them."""

    def __init__(self, places: Places, file: str = "", line: int = 0) -> None:
        self.id = ""
        self.workspace = ""
        self.agent = ""
        self.incomplete = ""
        self._places = places
        self._place = file, line
        self._steps: list[Step] = []
        self._tools: dict[str, Tool] = {}
        self._warnings: Counter[str] = Counter()
        self._calls: dict[str, Step] = {}
        self._waiting: dict[str, deque[tuple[str, Step]]] = {}

    def at(self, record: Object) -> None:
        """The steps that follow come from this object of the log."""
        self._place = self._places.get(id(record), self._place)

    def say(self, kind: StepKind, text: str) -> None:
        """Add a step that is neither a call nor the answer to one. Blank text adds nothing."""
        if kind not in _SPOKEN:
            raise LogError(f"a step's kind must be one of {', '.join(_SPOKEN)}, not {kind!r}")
        if (text := _as_text(text)) and not text.isspace():
            self._add(kind, text, "", {})

    def call(self, tool: Any, arguments: Any, call_id: Any = None) -> None:
        """Add a call. Arguments that are not an object are kept whole, under `input`."""
        name, key = word(tool) or "unknown", word(call_id)
        if not isinstance(parsed := embedded(arguments), dict):
            parsed = {} if arguments in (None, "") else {"input": arguments}
        try:
            parsed = plain(parsed)
        except LogError as error:  # The run's other calls may still show it to be unsafe.
            parsed, self.incomplete = {}, self.incomplete or str(error)
        if not self._steps or self._steps[-1].kind != "call":
            self.new_turn()
        step = self._add("call", call_text(name, parsed), name, parsed, call_id=key)
        self._waiting.setdefault(self.agent, deque()).append((key, step))
        if key:
            self._calls[key] = step

    def result(self, text: str, call_id: Any = None, tool: Any = "", failed: bool = False) -> None:
        """Add a tool's result, paired with its call by id, or else by order."""
        text = _as_text(text)
        if call := self._answered(word(call_id), word(tool)):
            self._add("result", text, call.tool, {}, call.number, failed)
        elif text:
            self._add("result", text, word(tool), {}, 0, failed)

    def called(self, call_id: Any) -> Step | None:
        """The latest call with this id."""
        return self._calls.get(word(call_id))

    def new_turn(self) -> None:
        """Calls that are still unanswered can from now on be answered only by id."""
        self._waiting.pop(self.agent, None)

    def offer(self, definitions: Any) -> None:
        """Add tool definitions, in any of the usual spellings."""
        for definition in objects(embedded(definitions)):
            tool = as_object(definition.get("function")) or definition
            if "tools" in tool:  # A namespace.
                self.offer(tool["tools"])
            elif name := word(first(tool, "name", "type")):
                schema = as_object(first(tool, "parameters", "input_schema", "inputSchema"))
                self._tools[name] = Tool(name, word(tool.get("description")), plain(schema))

    def warn(self, warning: str) -> None:
        self._warnings[_as_text(warning)] += 1

    def unknown(self, what: str, name: Any) -> None:
        self.warn(f"unknown {what} {word(name)[:60]!r}")

    def finish(self, default_id: str, source: str, format: str) -> Trajectory:
        if not self._steps:
            cause = f" ({next(iter(self._warnings))})" if self._warnings else ""
            raise LogError(f"the log holds no steps{cause}")
        warnings = [text if n == 1 else f"{text} ({n} times)" for text, n in self._warnings.items()]
        if (hidden := len(warnings) - _MAX_WARNINGS) > 1:
            warnings[_MAX_WARNINGS:] = [f"{hidden} more warnings"]
        return Trajectory(
            id=word(self.id) or default_id,
            steps=tuple(self._steps),
            tools=tuple(self._tools.values()),
            source=source,
            format=format,
            workspace=word(self.workspace),
            warnings=tuple(warnings),
            incomplete=self.incomplete,
        )

    def _add(
        self,
        kind: StepKind,
        text: str,
        tool: str,
        arguments: Object,
        answers: int = 0,
        failed: bool = False,
        call_id: str = "",
    ) -> Step:
        number, (file, line) = len(self._steps) + 1, self._place
        step = Step(
            number,
            kind,
            text,
            tool,
            arguments,
            answers,
            bool(failed),
            word(self.agent),
            file,
            line,
            call_id,
        )
        self._steps.append(step)
        return step

    def _answered(self, key: str, tool: str) -> Step | None:
        # Some servers give every call the same id, so waiting calls go before the index by id.
        waiting = self._waiting.get(self.agent) or deque()
        by_id = key in self._calls
        for index, (call_id, call) in enumerate(islice(waiting, _SEARCH)):
            if call_id == key if by_id else not (key and call_id) and tool in ("", call.tool):
                del waiting[index]
                return call
        if not key and waiting:
            return waiting.popleft()[1]
        return self._calls.get(key)


def _as_text(value: Any) -> str:
    """A third party's reader may pass on whatever the log held."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(plain(value)).decode()
