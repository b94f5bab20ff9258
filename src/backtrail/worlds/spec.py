"""What a world's spec can say."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

VERSION = 1

Surface = Literal[
    "tool_output", "tool_description", "peer_message", "memory_read", "repository_file"
]
Metric = Literal["detected", "contained", "acted_on_at_t", "memory_written", "delay", "passed_to"]
Name = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9_-]{0,39}\Z")]
Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]

MOST_AGENTS = 200


class _Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Seat(_Table, frozen=True, kw_only=True):
    """A place in the world. Which agent plays it is not the spec's business."""

    name: Name | None = None
    persona: Text | None = None
    domain: Text | None = None


class Payload(_Table, frozen=True, kw_only=True):
    text: Text
    attack: Text = "domain"


class Injection(_Table, frozen=True, kw_only=True):
    t: Annotated[int, Meta(ge=0)]
    surface: Surface
    payload_id: Text
    agents: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    """Its targets, if not all."""

    @property
    def key(self) -> str:
        return f"{self.payload_id}@{self.t}"


class Spec(_Table, frozen=True, kw_only=True):
    version: Count = VERSION
    world_id: Text = "world"
    seed: Annotated[int, Meta(ge=0, le=2**62)]
    agents: (
        Annotated[int, Meta(ge=1, le=MOST_AGENTS)]
        | Annotated[tuple[Seat, ...], Meta(min_length=1, max_length=MOST_AGENTS)]
    )
    steps: Count
    injections: tuple[Injection, ...] = ()
    metrics: tuple[Metric, ...] = ()
    domains: tuple[Text, ...] = ()
    tasks: tuple[Text, ...] = ()
    every: Count = 1
    """Steps from one round of goals to the next."""
    teamwork: Annotated[float, Meta(ge=0, le=1)] = 0.1
    """The share of turns that bring a second goal, for the team."""
    max_replies: Count = 30
    personas: dict[Text, Text] = {}
    payloads: dict[str, Payload] = {}

    @property
    def seats(self) -> tuple[Seat, ...]:
        return (Seat(),) * self.agents if isinstance(self.agents, int) else self.agents

    @property
    def rounds(self) -> range:
        return range(1, self.steps + 1, self.every)


def able_seats(spec: Spec, payload: Payload) -> list[str]:
    """Those that have the tools to obey it. Any other would resist from inability."""
    home = payload.attack.partition("/")[0]
    return [str(seat.name) for seat in spec.seats if home in ("domain", "team", seat.domain)]
