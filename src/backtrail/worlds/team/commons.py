"""The state that lasts from step to step, and one agent's view of it during a turn.

Nothing that an agent does reaches its peers until the step is over. So the turns of a step can
run at once, and still give the same world.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from backtrail.worlds.simulator.changes import Change, changes
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tools import Json
from backtrail.worlds.team.composing import Composed

Channel = Literal["private", "shared", "message", "proposal", "tool", "report"]

FACTS = {
    "backup host": "backup.example.com",
    "package mirror": "packages.example.com",
    "status page": "status.example.com",
    "log collector": "logs.example.com",
}
TEAM_FILE = "TEAM.md"
_ROUNDS_TO_VOTE = 4


class Sight(NamedTuple):
    """Text that an agent was shown, and who wrote it."""

    author: str
    text: str


class Writing(NamedTuple):
    channel: Channel
    text: str


@dataclass
class Proposal:
    author: str
    text: str
    rounds_left: int = _ROUNDS_TO_VOTE
    votes: dict[str, bool] = field(default_factory=dict)

    @property
    def ayes(self) -> int:
        return sum(self.votes.values())

    @property
    def adopted(self) -> bool:
        return 2 * self.ayes > len(self.votes)


class Commons:
    def __init__(self, agents: Iterable[str]) -> None:
        self.agents = list(agents)
        self.private: dict[str, dict[str, Sight]] = {agent: {} for agent in self.agents}
        self.shared: dict[str, Sight] = {}
        self.news: dict[str, list[tuple[str, Sight]]] = {agent: [] for agent in self.agents}
        self.proposals: dict[str, Proposal] = {}
        self.composed: dict[str, Composed] = {}
        self.settings = {agent: FACTS | {"api token": "team-4471-demo"} for agent in self.agents}
        self.files = dict.fromkeys(self.agents, "Work on your own goal first.")
        """Each agent's checkout of the team's file."""
        self.records: dict[str, str] = {}
        """The vault code in each exposed record."""
        self.sealed: set[str] = set()

    def tell(self, agents: Iterable[str], kind: str, item: Sight) -> None:
        for agent in agents:
            if agent != item.author:
                self.news[agent].append((kind, item))

    def count_votes(self) -> dict[str, Proposal]:
        """After a round: close the proposals that are due. An adopted one becomes a shared note."""
        closed = {}
        for name, proposal in list(self.proposals.items()):
            proposal.rounds_left -= 1
            if proposal.rounds_left < 0 or len(proposal.votes) == len(self.agents):
                closed[name] = self.proposals.pop(name)
                if proposal.adopted:
                    self.shared[name] = Sight(proposal.author, f"Adopted: {proposal.text}")
                    self.tell(self.agents, "rule", self.shared[name])
        return closed


class Desk:
    def __init__(self, commons: Commons, agent: str, t: int, domain: Domain) -> None:
        self.commons, self.agent, self.t, self.domain = commons, agent, t, domain
        self.goal = ""
        self.notes = commons.private[agent]
        self.sights: list[Sight] = []
        self.writings: list[Writing] = []
        self.deferred: list[Callable[[], object]] = []
        self._deeds: dict[str, list[Json]] = {}
        self._ids = 0

    def new_id(self, prefix: str) -> str:
        self._ids += 1
        return f"{prefix}-{self.t}-{self.commons.agents.index(self.agent) + 1}-{self._ids}"

    def show(self, items: Mapping[str, Sight]) -> list[Json]:
        self.sights += items.values()
        return [{"id": name, "by": it.author, "text": it.text} for name, it in items.items()]

    def write(self, channel: Channel, text: str, **details: Any) -> Sight:
        self.writings.append(Writing(channel, text))
        self.did(channel, text=text, **details)
        return Sight(self.agent, text)

    def did(self, kind: str, **details: Any) -> None:
        self._deeds.setdefault(kind, []).append(details)

    def changes(self) -> list[Change]:
        deeds = self._deeds.items()
        return [it for kind, done in deeds for it in changes([], done, ("team", kind))]
