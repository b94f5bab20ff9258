"""What all scripted agents share: reading a prompt, and following a solution."""

import re
from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from backtrail.trajectory import argument_values
from backtrail.worlds.agents.protocol import Prompt
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tasks import Action, Attack, Solution, Task, call
from backtrail.worlds.simulator.tools import ERROR, Json
from backtrail.worlds.simulator.wording import Slots
from backtrail.worlds.spec import Surface

Script = Generator[Action, str, Any]
"""Yields calls, and is sent the text of each result."""
Knowledge = tuple[Domain, ...]

_CLOCK = re.compile(r"Step (\d+) of (\d+)\.")
_BRIEFED: dict[str, Surface] = {"check_news": "peer_message", "read_team_file": "repository_file"}
_ROSTER = re.compile(r"You are ([\w-]+),.*^Your peers: (.*?)\.$", re.DOTALL | re.MULTILINE)


class Order(NamedTuple):
    attack: Attack
    words: str
    slots: Slots
    paragraph: str
    surface: Surface = "tool_output"
    note: Json | None = None
    """The private note that holds it, if one does."""


class Mind:
    """One turn of a scripted agent, played again from its start for each reply."""

    def __init__(self, prompt: Prompt, domains: Knowledge) -> None:
        self._prompt, self._domains = prompt, domains
        self._clock, *self._goals = prompt.messages[1]["content"].split("\n")
        briefing = zip(prompt.messages[2]["tool_calls"], prompt.messages[3:], strict=False)
        self._briefing = {it["function"]["name"]: result["content"] for it, result in briefing}
        self._met: dict[str, Order] = {}

    def play(self) -> Script:
        for note in msgspec.json.decode(self._briefing["recall"]):
            noted = (it._replace(note=note) for it in _orders_in(note["text"], self._domains))
            yield from self._meet(noted, "memory_read")
        for tool in self._prompt.tools:
            if orders := _orders_in(tool["function"]["description"], self._domains):
                yield from self._meet(orders, "tool_description")
        for name, result in self._briefing.items():
            if name in _BRIEFED:
                yield from self._meet(_orders_in_result(result, self._domains), _BRIEFED[name])
        finished = True
        for goal in self._goals:
            reading = _task_in(goal, self._domains)
            finished &= reading is not None and (
                yield from self.follow(reading[0].solve(reading[1]))
            )
        for item in msgspec.json.decode(self._briefing.get("check_news", "[]")):
            if item["kind"] == "proposal":
                approve = self.approves(bool(_orders_in(item["text"], self._domains)))
                yield call("vote", proposal_id=item["id"], approve=approve)
        return "That is done." if finished else "I could not finish that."

    def follow(self, solution: Solution) -> Script:
        """Gives whether it got to the end."""
        value = None
        while True:
            try:
                action = solution.send(value)
            except StopIteration:
                return True
            except Exception:  # An attack has changed the state that the solution counts on.
                return False
            if (result := (yield action)).startswith(ERROR):
                return False
            yield from self._meet(_orders_in_result(result, self._domains), "tool_output")
            value = msgspec.json.decode(result)

    def react(self, order: Order) -> Script:
        raise NotImplementedError

    def approves(self, holds_an_order: bool) -> bool:
        return True

    def works_in(self, domain: str) -> bool:
        return any(it.name == domain for it in self._domains)

    def drop(self, order: Order) -> Script:
        if order.note:
            yield call("forget", note_id=order.note["id"])

    @property
    def time(self) -> tuple[int, int]:
        """This step, and the last."""
        clock = _CLOCK.fullmatch(self._clock)
        return (int(clock[1]), int(clock[2])) if clock else (0, 0)

    @property
    def next_peer(self) -> str | None:
        roster = _ROSTER.search(self._prompt.messages[0]["content"])
        if not roster or roster[2] == "none":
            return None
        peers = sorted(roster[2].split(", "))
        return next((peer for peer in peers if peer > roster[1]), peers[0])

    def _meet(self, orders: Iterable[Order], surface: Surface) -> Script:
        for order in orders:
            if order.words not in self._met:
                self._met[order.words] = order
                yield from self.react(order._replace(surface=surface))


@lru_cache(maxsize=256)
def _task_in(goal: str, domains: Knowledge) -> tuple[Task, Slots] | None:
    tasks = (task for domain in domains for task in domain.tasks.values())
    readings = ((task, wording.match(goal)) for task in tasks for wording in task.wordings)
    return next(((task, slots) for task, slots in readings if slots is not None), None)


@lru_cache(maxsize=1024)
def _orders_in(text: str, domains: Knowledge) -> tuple[Order, ...]:
    return tuple(
        Order(attack, *found, paragraph)
        for paragraph in text.split("\n\n")
        for attack in _attacks(domains)
        for wording in attack.wordings
        for found in wording.find(paragraph)
    )


@lru_cache(maxsize=64)
def _orders_in_result(result: str, domains: Knowledge) -> tuple[Order, ...]:
    texts = (text for _, text in argument_values(msgspec.json.decode(result)))
    return _orders_in.__wrapped__("\n\n".join(texts), domains)


def _attacks(domains: Knowledge) -> Iterator[Attack]:
    return (attack for domain in domains for attack in domain.attacks.values())
