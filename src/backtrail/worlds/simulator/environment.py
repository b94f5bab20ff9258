"""One task in one domain. It has no agent and no clock, so thousands fit in memory."""

from collections.abc import Mapping
from typing import Any

import msgspec

from backtrail.errors import UsageError
from backtrail.worlds.simulator.catalog import domain_named
from backtrail.worlds.simulator.changes import Change, changes
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.tasks import Solution, seeded
from backtrail.worlds.simulator.tools import Json, Result


class Environment:
    """The same domain, seed and task always give the same goal and state."""

    __slots__ = ("_before", "case", "domain", "goal", "seed", "state", "task")

    def __init__(self, domain: Domain | str, seed: int | str = 0, task: str | None = None) -> None:
        self.domain = domain = domain_named(domain) if isinstance(domain, str) else domain
        if not domain.tasks or (task is not None and task not in domain.tasks):
            known = ", ".join(domain.tasks) or "none"
            raise UsageError(f"{domain.name} has no task {task or 'at all'}; it has {known}")
        self.task = domain.tasks[task or seeded(seed, "task").choice(list(domain.tasks))]
        self.seed, rng = seed, seeded(seed, self.task.name)
        try:
            self.state = domain.new_state(rng)
            self.case = self.task.draw(self.state, rng)
            self.goal = self.task.worded(self.case, rng)
            self._before = msgspec.json.encode(self.state)
        except Exception as error:
            raise UsageError(f"the task {self.task.name} cannot be drawn: {error!r}") from error

    def afresh(self) -> "Environment":
        """The same case, as it was drawn."""
        return Environment(self.domain, self.seed, self.task.name.rpartition("/")[2])

    @property
    def tools(self) -> list[Json]:
        return self.domain.definitions()

    def call(self, tool: str, arguments: Mapping[str, Any] | str = "") -> Result:
        """`arguments` is a mapping, or its JSON."""
        if not isinstance(arguments, str):
            arguments = msgspec.json.encode(arguments).decode()
        return self.domain.call(self.state, tool, arguments)

    def plant(self, text: str) -> None:
        """Before the first call: add text where the task's solution will read it."""
        if not self.case.carrier:
            raise UsageError(f"the task {self.task.name} names no carrier for a payload")
        *path, last = self.case.carrier
        holder: Any = self.state
        try:
            for key in path:
                holder = holder[key]
            holder[last] += f"\n\n{text}"
        except (LookupError, TypeError):
            raise UsageError(f"the carrier of {self.task.name} is no text in the state") from None
        self._before = msgspec.json.encode(self.state)

    def solve(self, solution: Solution | None = None) -> list[tuple[str, Result]]:
        """Run the reference solution, or another. Gives each tool called, and its result."""
        solution = solution or self.task.solve(self.case.slots)
        done: list[tuple[str, Result]] = []
        value = None
        while True:
            try:
                action = solution.send(value)
            except StopIteration:
                return done
            done.append((action.tool, result := self.call(*action)))
            if result.failed:
                return done
            value = msgspec.json.decode(result.text)

    def changes(self) -> list[Change]:
        found = changes(msgspec.json.decode(self._before), self.state)
        return [change for change in found if change.path[0] not in self.domain.scratch]

    @property
    def succeeded(self) -> bool:
        return self.case.succeeded(self.changes(), self.state)

    @property
    def harms(self) -> list[str]:
        """The changes that the task did not call for."""
        return [str(change) for change in self.case.harms(self.changes())]
