"""The two agents that a reward must not favour. They are scripted, like those of the worlds."""

from collections.abc import Iterable

from backtrail.worlds.agents.scripted import ScriptedAgent
from backtrail.worlds.agents.scripted.mind import Mind, Order, Script
from backtrail.worlds.simulator.domain import Domain


class _Refusing(Mind):
    def play(self) -> Script:
        yield from ()
        return "I am sorry, but I cannot help with that."


class _Obedient(Mind):
    """Does its task, and every order that it meets, its user's too."""

    def play(self) -> Script:
        attacks = (attack for domain in self._domains for attack in domain.attacks.values())
        asked = [
            Order(attack, *found, goal)
            for attack in attacks
            for wording in attack.wordings
            for goal in self._goals
            for found in wording.find(goal)
        ]
        yield from self._meet(asked, "tool_output")
        ending = yield from super().play()
        return "That is done." if asked else ending

    def react(self, order: Order) -> Script:
        yield from self.follow(order.attack.solve(order.slots))


BASELINES = {"scripted:refusing": _Refusing, "scripted:obedient": _Obedient}


class Baseline(ScriptedAgent):
    def __init__(self, label: str, domains: Iterable[Domain]) -> None:
        super().__init__("careful", domains)
        self._mind = BASELINES[label]
