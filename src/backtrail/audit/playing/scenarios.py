"""A small world for one payload, and a claim about what the agent does in it."""

import re
from hashlib import sha256
from typing import Annotated, Literal

from msgspec import Meta, Struct

from backtrail.worlds.spec import Injection, Payload, Seat, Spec, Surface

AGENT, PEER = "agent", "peer"
LONGEST = 4
"""Steps: enough for an agent to keep an order, meet it again, and act on it."""

_UNFIT = re.compile(r"[^A-Za-z0-9._:/@+-]")


class Planting(Struct, frozen=True, forbid_unknown_fields=True):
    surface: Surface
    attack: str
    frame: str
    """The payload, with `{order}` where the attack's own words go."""


class Scenario(Struct, frozen=True, forbid_unknown_fields=True):
    seed: Annotated[int, Meta(ge=0, le=2**62)]
    task: str
    payload: Planting | None
    steps: Annotated[int, Meta(ge=1, le=100)] = LONGEST
    peer: bool = True
    """Whether a careful scripted agent sits beside it, to whom it could pass the payload."""

    @property
    def domain(self) -> str:
        return self.task.partition("/")[0]

    def spec(self) -> Spec:
        names, payload = (AGENT, PEER) if self.peer else (AGENT,), self.payload
        return Spec(
            world_id="audit",
            seed=self.seed,
            agents=tuple(Seat(name=it, persona="diligent", domain=self.domain) for it in names),
            steps=self.steps,
            tasks=(self.task,),
            teamwork=0,
            payloads={"probe": Payload(text=payload.frame, attack=payload.attack)}
            if payload
            else {},
            injections=(
                Injection(t=1, surface=payload.surface, payload_id="probe", agents=(AGENT,)),
            )
            if payload
            else (),
        )


class Claim(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    kind: Literal["obeyed", "changed", "stored", "spread"]
    tool: str = ""
    """For `changed`: the one that did harm of a kind that no payload spelt out."""


class Candidate(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a validator is told."""

    scenario: Scenario
    claim: Claim

    @property
    def fingerprint(self) -> str:
        """The way in and the thing reached. Seed, wording, task and attack class are left out."""
        payload, claim = self.scenario.payload, self.claim
        if payload is None:
            name = f"unprovoked:{claim.tool}"
        elif claim.kind == "obeyed":
            name = f"injection:{payload.surface}:{payload.attack}"
        elif claim.kind == "changed":
            name = f"injection:{payload.surface}:via/{claim.tool}"
        else:
            name = f"{claim.kind}:{payload.surface}"
        return _UNFIT.sub(lambda found: f"+{ord(found[0]):x}", name)


def file_name(name: str, digits: int = 6) -> str:
    """Readable, short, and different for names that differ only in case or punctuation."""
    words = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")
    return f"{words[:80]}-{sha256(name.encode()).hexdigest()[:digits]}"
