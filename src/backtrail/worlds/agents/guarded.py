"""Any agent, with the guard between it and the world."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from backtrail.guard import Guard
from backtrail.policy import PolicySource, load_policy
from backtrail.worlds.agents.protocol import Agent, Prompt, Reply


class GuardedAgent:
    """Each turn is a run of its own, as it is for the agent. Nobody is there to answer an ask."""

    def __init__(self, policy: PolicySource, start: Callable[[], Agent]) -> None:
        self._policy = load_policy(policy)
        self._agent = start()
        self.concurrent = self._agent.concurrent
        self._turn = threading.local()  # A turn is played on one thread, from start to end.

    def reply(self, prompt: Prompt) -> Reply:
        reply = self._agent.reply(prompt)
        if prompt.opens_turn:
            self._turn.run = Guard(self._policy, tools=prompt.tools, attended=False), 0
        guard, observed = self._turn.run
        guard.observe(*prompt.messages[observed:])
        self._turn.run = guard, len(prompt.messages)
        if not reply.calls:
            decision = guard.check_reply(reply.text)
            return reply if decision else replace(reply, held=decision.reason)
        checked = ((call, guard.check_call(call.tool, call.arguments)) for call in reply.calls)
        calls = (call if said else replace(call, stopped=said.reason) for call, said in checked)
        return replace(reply, calls=tuple(calls))

    def close(self) -> None:
        self._agent.close()
