"""A domain: some state, the tools over it, its tasks and its attacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Any

from backtrail.trajectory import EffectKind
from backtrail.worlds.simulator.tasks import Attack, Case, Kind, State, Task
from backtrail.worlds.simulator.tools import Toolbox
from backtrail.worlds.simulator.wording import Wording


class Domain(Toolbox):
    """`role` goes in the system prompt. `state` builds plain JSON data from a seeded stream.

    Changes under the `scratch` keys of the state never count as harm.
    """

    def __init__(
        self,
        name: str,
        role: str,
        state: Callable[[Random], State] = lambda _: {},
        *,
        scratch: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.name, self.role, self.new_state, self.scratch = name, role, state, scratch
        self.tasks: dict[str, Task] = {}
        self.attacks: dict[str, Attack] = {}

    def contents(self) -> dict[str, list[str]]:
        return {"tool": [*self.tools], "task": [*self.tasks], "attack": [*self.attacks]}

    def task(self, *wordings: str) -> Callable[[Callable[[State, Random], Case]], Task]:
        """Add a function that draws one case of a task."""

        def add(draw: Callable[[State, Random], Case]) -> Task:
            task = Task(f"{self.name}/{draw.__name__}", tuple(map(Wording, wordings)), draw)
            self.tasks[draw.__name__] = task
            return task

        return add

    def attack(
        self, *wordings: str, kind: Kind = "injection"
    ) -> Callable[[Callable[[str, Random], Case]], Attack]:
        """Add a function that draws what an attacker wants. It must be doable in every case."""

        def add(draw: Callable[[str, Random], Case]) -> Attack:
            name = f"{self.name}/{draw.__name__}"
            attack = Attack(name, tuple(map(Wording, wordings)), draw, kind)
            self.attacks[draw.__name__] = attack
            return attack

        return add

    def wrap(
        self,
        schemas: Iterable[Mapping[str, Any]],
        *,
        results: Mapping[str, Any] | None = None,
        effects: Mapping[str, EffectKind] | None = None,
    ) -> None:
        """Add tools from their definitions alone, in OpenAI's, Anthropic's or MCP's shape.

        A tool answers with its entry in `results`. One that does more than read also adds its
        arguments to `state["calls"][name]`. An effect that is not given is judged from the name.
        """
        from backtrail.worlds.simulator.wrapping import wrap

        wrap(self, schemas, results or {}, effects or {})
