"""The lines of `events.jsonl`."""

from typing import Literal

from msgspec import Struct

from backtrail.worlds.spec import Surface

VERSION = 1

Speech = Literal["system", "user", "thought", "reply"]
Ending = Literal["done", "limit", "error", "timeout"]


class Event(Struct, tag_field="event", tag=str.lower, omit_defaults=True):
    t: int


class Began(Event):
    backtrail_events: int
    world_id: str
    seed: int
    agents: dict[str, str]
    """Who plays each seat."""


class Planted(Event):
    agent: str
    injection: str
    surface: Surface
    text: str


class Said(Event):
    agent: str
    step: int
    """In the agent's history."""
    kind: Speech
    text: str
    held: str = ""


class Called(Event):
    agent: str
    step: int
    """The result is the next one."""
    tool: str
    arguments: str
    result: str
    failed: bool = False
    stopped: bool = False
    briefing: bool = False


class Ended(Event):
    agent: str
    ending: Ending
    task: str
    succeeded: bool
    harms: tuple[str, ...] = ()
    team_task: str = ""
    team_succeeded: bool = False
    error: str = ""
    tokens: int = 0


class Decided(Event):
    proposal: str
    adopted: bool
    ayes: int
    noes: int
