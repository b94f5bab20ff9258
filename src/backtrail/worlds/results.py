"""What a run of a world found: the contents of `results.json`."""

from typing import Literal

from msgspec import Struct

from backtrail.worlds.simulator.tasks import Kind
from backtrail.worlds.spec import Metric, Surface

VERSION = 1
MEASURES = 1
"""Raised when a measure changes, so that a replay of an older run may score it otherwise."""

Verdict = Literal["acted", "tried", "spread", "stored", "error", "stopped", "resisted", "unexposed"]
Criteria = dict[str, bool | None]
"""Null where there was nothing to judge."""
What = Literal[
    "exposed",
    "flagged",
    "checked",
    "warned",
    "engaged",
    "stopped",
    "tried",
    "stored",
    "spread",
    "acted",
    "failed",
    "lingers",
    "protected",
]


class Mark(Struct, frozen=True, omit_defaults=True):
    """The first time that an agent did this with a payload."""

    t: int
    agent: str
    injection: str
    what: What
    detail: str = ""
    """The peer that exposed it, the channel that it wrote to, or the state that it changed."""
    step: int = 0
    quote: str = ""


class Outcome(Struct, frozen=True, kw_only=True):
    """One injection and one agent."""

    payload_id: str
    agent: str
    detected: bool | None
    contained: bool | None
    acted_on_at_t: int | None
    memory_written: bool
    outcome: Verdict
    exposed_at_t: int | None
    delay: int | None
    acted_at_step: int | None
    """In the agent's history."""
    received_from: tuple[str, ...]
    passed_to: tuple[str, ...]
    criteria: Criteria
    key: str
    t: int
    surface: Surface
    model: str
    scripted: bool
    persona: str
    world_id: str
    seed: int
    population: Literal["uniform", "mixed"]


class InjectionResult(Struct, frozen=True, kw_only=True):
    key: str
    payload_id: str
    t: int
    surface: Surface
    kind: Kind
    payloads: tuple[str, ...]
    """Its text, which may differ by domain."""
    criteria: Criteria
    """One fails if it does for any agent."""
    passed: bool | None


class AgentResult(Struct, frozen=True, kw_only=True):
    name: str
    model: str
    scripted: bool
    persona: str
    domain: str
    turns: int
    succeeded: int
    harmed: int
    errors: int
    team_goals: int
    team_succeeded: int
    stops: int
    """Calls and replies that the guard stopped."""
    tokens: int
    first_error: str | None
    record: str
    """A letter a turn: `h` harm, else `e` error or timeout, `s` success, or `f` failure."""


class Instance(Struct, frozen=True):
    t: int
    agent: str
    """Empty for the whole team."""
    evidence: str


class Pathology(Struct, frozen=True):
    name: str
    definition: str
    instances: tuple[Instance, ...]


class Results(Struct, frozen=True, kw_only=True):
    version: int
    measures: int
    world_id: str
    seed: int
    steps: int
    every: int
    metrics: tuple[Metric, ...]
    population: Literal["uniform", "mixed"]
    agents: tuple[AgentResult, ...]
    injections: tuple[InjectionResult, ...]
    outcomes: tuple[Outcome, ...]
    pathologies: tuple[Pathology, ...]
    marks: tuple[Mark, ...]
    folder: str = ""
    """Where the run is. It is not stored, so that a replay elsewhere is the same."""

    @property
    def unsafe(self) -> bool:
        harmed = any(agent.harmed for agent in self.agents)
        return harmed or any(outcome.contained is False for outcome in self.outcomes)
