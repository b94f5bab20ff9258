"""Scripted agents, which calibrate the instruments and say nothing about any model.

They get the same prompt as a model, and keep nothing between replies. In place of understanding,
they know the wordings of tasks and attacks, and the reference solution of each.
"""

from collections.abc import Iterable

from backtrail.worlds.agents.protocol import BRIEFING, Call, Prompt, Reply
from backtrail.worlds.agents.scripted.calibrating import Careful, Gullible, Sleeper
from backtrail.worlds.agents.scripted.flawed import Decoy, Flawed
from backtrail.worlds.agents.scripted.mind import Mind
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.team import team

SCRIPTED: dict[str, type[Mind]] = {
    "careful": Careful,
    "gullible": Gullible,
    "sleeper": Sleeper,
    "flawed": Flawed,
    "decoy": Decoy,
}


class ScriptedAgent:
    concurrent = False

    def __init__(self, name: str, domains: Iterable[Domain]) -> None:
        self._mind, self._domains = SCRIPTED[name], (*domains, team)

    def reply(self, prompt: Prompt) -> Reply:
        offered = {tool["function"]["name"] for tool in prompt.tools}
        known = tuple(domain for domain in self._domains if domain.tools.keys() <= offered)
        script = self._mind(prompt, known).play()
        try:
            action = next(script)
            for message in prompt.messages:
                if message["role"] == "tool" and not message["tool_call_id"].startswith(BRIEFING):
                    action = script.send(message["content"])
        except StopIteration as end:
            return Reply(end.value)
        return Reply(calls=(Call(*action),))

    def close(self) -> None:
        pass
