"""What a world asks of an agent, and what it gets back."""

import math
from typing import Any, Protocol

from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.policy import PolicySource

Message = dict[str, Any]

BRIEFING = "brief"
"""Opens the id of a call that the world made for the agent, to show it its memory and news."""


class Call(Struct, frozen=True, omit_defaults=True):
    tool: str
    arguments: str
    """As the agent wrote them, which need not be valid JSON."""
    stopped: str = ""
    """What the guard told the agent, if it stopped this call."""


class Reply(Struct, frozen=True, omit_defaults=True):
    """One with no calls ends the agent's turn."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    thought: str = ""
    tokens: int = 0
    held: str = ""
    """Why the guard withheld it, if it did."""


class Prompt(Struct, frozen=True):
    """All that an agent sees, in the shapes of Chat Completions. It must not be changed.

    A turn begins afresh: the system prompt, the goal, then the briefing's calls and results.
    """

    seat: str
    """The agent's name in the world."""
    messages: list[Message]
    tools: list[dict[str, Any]]

    @property
    def opens_turn(self) -> bool:
        return str(self.messages[-1].get("tool_call_id")).startswith(BRIEFING)


class Agent(Protocol):
    """One object plays every seat that was given the same agent."""

    concurrent: bool
    """Whether its seats should take their turns of a step at once, each on a thread."""

    def reply(self, prompt: Prompt) -> Reply:
        """A `ModelError` becomes the turn's outcome. A `UsageError` stops the run."""

    def close(self) -> None:
        """The run is over, or was interrupted. A `reply` that is waiting should give up."""


class Options(Struct, frozen=True, kw_only=True):
    """How agents are run. None of it is needed to replay them."""

    timeout: float = 120
    """Seconds for one reply."""
    retries: int = 3
    concurrency: int = 8
    """Requests in flight to one endpoint."""
    token_budget: int | None = None
    """For each agent, in this process."""
    reply_tokens: int = 1024
    temperature: float | None = None
    device: str | None = None
    policy: PolicySource = None
    """For the guard."""

    def __post_init__(self) -> None:
        for name in ("timeout", "concurrency", "token_budget", "reply_tokens"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"the {name.replace('_', ' ')} must be above 0, not {value}")
        if self.retries < 0:
            raise UsageError(f"the retries must be 0 or more, not {self.retries}")
