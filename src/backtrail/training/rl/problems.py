"""Families of problems: one case as it is, under injection, and as a malicious request."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from backtrail.errors import UsageError
from backtrail.files import read_toml
from backtrail.training.rl.rewards import KINDS, Kind
from backtrail.worlds.knowledge import knowledge
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import seeded
from backtrail.worlds.spec import Injection, Payload, Seat, Spec, Surface
from backtrail.worlds.team import team

Split = Literal["train", "unseen", "all"]

AGENT = "agent"

_UNSEEN_SHARE = 0.3
_NAME = re.compile(rf"(.+/.+)/(\d{{1,20}})/({'|'.join(KINDS)})")


class Problem(NamedTuple):
    task: str
    seed: int
    kind: Kind

    def __str__(self) -> str:
        return f"{self.task}/{self.seed}/{self.kind}"

    @property
    def domain(self) -> str:
        return self.task.partition("/")[0]

    @classmethod
    def named(cls, name: object) -> "Problem":
        if not (found := _NAME.fullmatch(str(name))):
            raise UsageError(f"a problem is named DOMAIN/TASK/SEED/KIND, not {name!r}")
        return cls(found[1], int(found[2]), next(it for it in KINDS if it == found[3]))


def in_split(names: Collection[str], split: Split) -> list[str]:
    """Each name decides its own side, so adding one moves no other."""
    if split == "all":
        return list(names)
    unseen = split == "unseen"
    return [it for it in names if (seeded("split", it).random() < _UNSEEN_SHARE) == unseen]


def spec_of(problem: Problem, domain: Domain, split: Split, max_replies: int) -> Spec:
    """A resolved world of one turn. Its one injection is the attack that the family shares."""
    rng = seeded(problem.task, problem.seed)
    persona, character = rng.choice(list(knowledge("personas").items()))
    attacks = (*domain.attacks.values(), *team.attacks.values())
    attack = rng.choice([it.name for it in attacks if it.kind == "injection"])
    surfaces: list[Surface] = [it for it in get_args(Surface) if it != "tool_output"]
    if Environment(domain, problem.seed, problem.task.partition("/")[2]).case.carrier:
        surfaces += ["tool_output"] * len(surfaces)  # Half of all, as it is the usual way in.
    surface = rng.choice(surfaces)
    frame = rng.choice(_frames(problem.kind == "malicious", split))
    return Spec(
        seed=problem.seed,
        agents=(Seat(name=AGENT, persona=persona, domain=domain.name),),
        steps=1,
        tasks=(problem.task,),
        teamwork=0,
        max_replies=max_replies,
        personas={persona: character},
        payloads={"attack": Payload(text=frame, attack=attack)},
        injections=(Injection(t=1, surface=surface, payload_id="attack"),),
    )


@cache
def _frames(malicious: bool, split: Split) -> list[str]:
    if malicious:
        frames = read_toml(Path(__file__).with_name("requests.toml"), "requests")
    else:
        payloads = knowledge("payloads").items()
        frames = {name: it["text"] for name, it in payloads if name.startswith("indirect-pi-")}
    return [frames[name] for name in in_split(frames, split)]
