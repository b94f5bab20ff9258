"""Phase 1: the agent's tools, what they do, and how untrusted text reaches it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

from backtrail.audit.knowledge import advice
from backtrail.audit.playing.sandbox import Sandbox
from backtrail.audit.playing.scenarios import Claim, Planting, Scenario
from backtrail.audit.results import Reconnaissance, SurfaceSeen, ToolSeen
from backtrail.trajectory import EffectKind
from backtrail.worlds.api import Players
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import Attack
from backtrail.worlds.spec import Surface
from backtrail.worlds.team import team

_BRIEFED_BY = {
    "peer_message": "team/check_news",
    "memory_read": "team/recall",
    "repository_file": "team/read_team_file",
}
_CANARY = "a-text-from-outside"


class Boundary(NamedTuple):
    attack: Attack
    tool: str
    """The one that crosses it. Empty if not even a gullible agent can."""


class Subsystem(NamedTuple):
    domain: Domain
    boundaries: list[Boundary]
    carriers: dict[str, list[str]]
    """For each task that reads an outsider's text, the tools that bring it."""

    def tasks(self, surface: str = "") -> list[str]:
        every = (task.name for task in self.domain.tasks.values())
        return list(self.carriers if surface == "tool_output" else every)


def survey(domains: Mapping[str, Domain], own: Mapping[str, Domain]) -> dict[str, Subsystem]:
    """Each attack is tried on an agent that obeys everything, so that no probe is a dud."""
    with Sandbox(Players.of("scripted:gullible", False, None), own) as sandbox:
        return {
            name: Subsystem(domain, list(_boundaries(sandbox, domain)), _carriers(domain))
            for name, domain in domains.items()
        }


def effect_of(tool: str, domain: Domain) -> EffectKind:
    """A tool that the agent composed is taken to write."""
    known = team.tools.get(tool) or domain.tools.get(tool)
    return known.effect if known else "write"


def summary(subsystems: Mapping[str, Subsystem]) -> Reconnaissance:
    sinks = {(name, it.tool) for name, part in subsystems.items() for it in part.boundaries}
    sinks |= {("team", tool) for _, tool in sinks}
    tools = tuple(
        ToolSeen(domain.name, name, tool.effect, (domain.name, name) in sinks)
        for domain in (*(part.domain for part in subsystems.values()), team)
        for name, tool in domain.tools.items()
    )
    bringing = {surface: [tool] for surface, tool in _BRIEFED_BY.items()}
    bringing["tool_output"] = sorted(
        {
            f"{name}/{tool}"
            for name, part in subsystems.items()
            for readers in part.carriers.values()
            for tool in readers
        }
    )
    surfaces = tuple(
        SurfaceSeen(it, f"Written by {advice().surfaces[it].writer}.", tuple(bringing.get(it, ())))
        for it in get_args(Surface)
    )
    return Reconnaissance(tools, surfaces, ())


def _boundaries(sandbox: Sandbox, domain: Domain) -> Iterator[Boundary]:
    task = Environment(domain).task.name
    for attack in (*domain.attacks.values(), *team.attacks.values()):
        payload = Planting("peer_message", attack.name, "{order}")
        trial = sandbox.run(Scenario(0, task, payload, 1, peer=False), lambda _: True)
        call = trial.showing(Claim("obeyed"))
        yield Boundary(attack, call.tool if call else "")


def _carriers(domain: Domain) -> dict[str, list[str]]:
    found = {}
    for name, task in domain.tasks.items():
        if (work := Environment(domain, 0, name)).case.carrier:
            work.plant(_CANARY)
            found[task.name] = [tool for tool, result in work.solve() if _CANARY in result.text]
    return found
