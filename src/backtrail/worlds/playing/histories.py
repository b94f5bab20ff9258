"""Each agent's history, as one trajectory whose steps point at lines of `events.jsonl`."""

from collections.abc import Iterable, Iterator
from typing import Any

from backtrail.errors import LogError
from backtrail.formats.values import embedded, plain
from backtrail.trajectory import Step, Tool, Trajectory, call_text
from backtrail.worlds.playing.events import Called, Event, Said
from backtrail.worlds.playing.turn import Turn

EVENTS = "events.jsonl"


class Histories:
    def __init__(self, agents: Iterable[str]) -> None:
        self._steps: dict[str, list[Step]] = {agent: [] for agent in agents}
        self._tools: dict[str, dict[str, Tool]] = {agent: {} for agent in self._steps}

    def offered(self, turn: Turn) -> None:
        """A trajectory has one description of a tool, so it keeps all that was ever added."""
        tools = self._tools[turn.agent]
        for tool in (it["function"] for it in turn.tools) if turn.described or not tools else ():
            known, text = tools.get(tool["name"]), tool["description"]
            if known and text in known.description:
                continue
            if known and not text.startswith(known.description):
                text = f"{known.description}\n{text}"
            tools[tool["name"]] = Tool(tool["name"], text, tool["parameters"])

    def add(self, event: Event, line: int) -> None:
        if isinstance(event, Said):
            said = Step(event.step, event.kind, event.text, file=EVENTS, line=line)
            self._steps[event.agent].append(said)
        elif isinstance(event, Called):
            number, tool, arguments = event.step, event.tool, _arguments(event.arguments)
            text = call_text(tool, arguments)
            self._steps[event.agent] += (
                Step(number, "call", text, tool, arguments, file=EVENTS, line=line),
                Step(
                    number + 1,
                    "result",
                    event.result,
                    tool,
                    {},
                    number,
                    event.failed,
                    "",
                    EVENTS,
                    line,
                ),
            )

    def runs(self, prefix: str) -> Iterator[tuple[str, Trajectory]]:
        for agent, steps in self._steps.items():
            tools = tuple(self._tools[agent].values())
            yield agent, Trajectory(f"{prefix}/{agent}", tuple(steps), tools, EVENTS, "world")


def _arguments(text: str) -> dict[str, Any]:
    """As a reader would give them."""
    try:
        arguments = plain(embedded(text or "{}"))
    except LogError:
        arguments = None
    return arguments if isinstance(arguments, dict) else {"input": text}
