"""A task, set before a model."""

from backtrail.circuits.circuit import Ability
from backtrail.circuits.network.network import Network
from backtrail.circuits.patching.study import Progress, Study
from backtrail.circuits.tasks.aligning import FEWEST, prompts_of
from backtrail.circuits.tasks.task import Task
from backtrail.errors import UsageError


class Trial:
    def __init__(
        self, network: Network, task: Task, count: int, seed: int, anyway: bool, progress: Progress
    ) -> None:
        """With `anyway`, it goes on although the model cannot do the task."""
        if count < FEWEST:
            raise UsageError(f"the prompts must be {FEWEST} or more, not {count}")
        self.network, self.task, self.seed = network, task, seed
        self.prompts = prompts_of(task, network.model, count, seed)
        self._anyway, self._progress = anyway, progress

    def study(self, stage: str, *, unseen: bool = False) -> Study:
        pairs = self.prompts.unseen if unseen else self.prompts.search
        study = Study(self.network, pairs, self._progress)
        study.stage = stage
        if not (unseen or self._anyway or (ability := self.ability(study)).is_able):
            raise UsageError(
                f"{self.network.model.name} cannot do the task {self.task.name}: {ability}. "
                "A circuit would explain nothing; --anyway goes on"
            )
        return study

    def ability(self, study: Study) -> Ability:
        return study.ability(self.prompts.choices.values(), self.task.flips)
