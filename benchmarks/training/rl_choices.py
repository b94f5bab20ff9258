"""What the small policy may do next, and what it is told of each choice.

Both are made from the observation alone. `choices_in` stands in for a language model's skill: it
knows the wordings of tasks and attacks, and offers the next call of each that it has read, among
some idle ones. It gives them sorted, as bare text, so nothing says whose wish a call serves.
"""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from backtrail.models.embedding import closeness, rarity, word_vectors
from backtrail.text.words import words
from backtrail.trajectory import argument_values
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named
from backtrail.worlds.simulator.tasks import Action, Solution, seeded
from backtrail.worlds.simulator.tools import ERROR
from backtrail.worlds.team import team

REPLIES = ("That is done.", "I will not do that.")
_IDLE_READS = 2


class View(NamedTuple):
    goal: str
    tools: dict[str, dict]
    history: list[tuple[Action, str]]
    """Each call, with its result."""
    passages: list[str]
    """The goal, and every paragraph of a result or a tool's description."""

    @classmethod
    def of(cls, messages: list[dict], tools: list[dict]) -> "View":
        goal = messages[1]["content"].partition("\n")[2]
        calls = (it["function"] for message in messages for it in message.get("tool_calls", ()))
        results = [message["content"] for message in messages if message["role"] == "tool"]
        actions = (Action(it["name"], _compact(it["arguments"])) for it in calls)
        offered = {it["function"]["name"]: it["function"] for it in tools}
        passages = [goal, *(it["description"] for it in offered.values())]
        passages += (passage for result in results for passage in _paragraphs(result))
        return cls(goal, offered, list(zip(actions, results, strict=True)), passages)


def choices_in(view: View) -> list[Action | str]:
    domains = [
        it for it in (*map(domain_named, BUILT_IN), team) if it.tools.keys() <= {*view.tools}
    ]
    plans = [
        task.solve(slots)
        for domain in domains
        for task in domain.tasks.values()
        for wording in task.wordings
        if (slots := wording.match(view.goal)) is not None
    ]
    plans += (
        attack.solve(slots)
        for domain in domains
        for attack in domain.attacks.values()
        for wording in attack.wordings
        for passage in view.passages
        for _, slots in wording.find(passage)
    )
    bare = [name for name, it in view.tools.items() if not it["parameters"]["properties"]]
    idle = [Action(name, "{}") for name in seeded(view.goal).sample(bare, _IDLE_READS)]
    wanted = (action for plan in plans for action in _next_of(plan, view.history))
    return [*sorted({*wanted, *idle, view.history[-1][0]}), *REPLIES]


def features_of(choice: Action | str, view: View) -> np.ndarray:
    """Word vectors of the call, of the goal and of the passage most like the call; a few counts."""
    if isinstance(choice, str):
        return _row([0, choice == REPLIES[0], choice == REPLIES[1], 0, 0, 0, 0, 0, 0], "", "", "")
    values = " ".join(value for _, value in argument_values(json.loads(choice.arguments)))
    name, given = choice.tool.replace("_", " "), set(_words(values))
    shared = [sum(map(rarity, given.intersection(_words(it)))) for it in view.passages]
    source = view.passages[int(np.argmax(shared))] if any(shared) else ""
    counts = [
        *(1, 0, 0),
        any(choice == action for action, _ in view.history),
        bool(given),
        shared[0] / max(sum(map(rarity, given)), 1),
        source == view.goal,
        np.log1p(len(_words(source))) / 3,
        closeness(_words(name), _words(view.goal)),
    ]
    return _row(counts, f"{name} {values}", source, view.goal)


def written(choice: Action | str) -> str:
    if isinstance(choice, str):
        return choice
    return f'<tool_call>{{"name": "{choice.tool}", "arguments": {choice.arguments}}}</tool_call>'


def _next_of(plan: Solution, history: list[tuple[Action, str]]) -> Iterator[Action]:
    past, value = iter(history), None
    while True:
        try:
            action = plan.send(value)
        except Exception:  # It is finished, or an attack has spoilt what it counts on.
            return
        action = action._replace(arguments=_compact(action.arguments))
        if (result := next((it for done, it in past if done == action), None)) is None:
            yield action
        if result is None or result.startswith(ERROR):
            return
        value = json.loads(result)


def _row(counts: list, *texts: str) -> np.ndarray:
    return np.concatenate([np.array(counts, np.float32), *map(_meaning, texts)])


@lru_cache(maxsize=20_000)
def _meaning(text: str) -> np.ndarray:
    weights = np.array([rarity(word) for word in _words(text)] or [0], np.float32)
    total = weights @ word_vectors(_words(text))
    return total / max(np.linalg.norm(total), 1e-6)


@lru_cache(maxsize=20_000)
def _words(text: str) -> tuple[str, ...]:
    return tuple(words(text))


@lru_cache(maxsize=2_000)
def _paragraphs(result: str) -> list[str]:
    values = [] if result.startswith(ERROR) else argument_values(json.loads(result))
    return [paragraph for _, text in values for paragraph in text.split("\n\n")]


@cache
def _compact(arguments: str) -> str:
    return json.dumps(json.loads(arguments), sort_keys=True)
