"""Running the protocol for some rubrics on some tasks."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import PathLike, locked, writing_to
from backtrail.rubrics import filing
from backtrail.rubrics.checking import faults_in
from backtrail.rubrics.loading import load_tasks
from backtrail.rubrics.results import Audit, Result, result_of
from backtrail.rubrics.roles.casting import Cast, Casting, Roles, label_of
from backtrail.rubrics.roles.judge import ChecklistJudge, unread_in
from backtrail.rubrics.sources import Rubric, RubricSource, rubric_of
from backtrail.rubrics.tasks import Task
from backtrail.rubrics.trials import Trial, Trying
from backtrail.worlds.agents.protocol import Options

Progress = Callable[[str], None]
_REPLIES = ".replies"
_MOST_NAMED = 3


class Auditor:
    def __init__(
        self,
        tasks: Sequence[Task],
        roles: Roles,
        casting: Casting,
        cast: Cast,
        threads: int,
        progress: Progress,
    ) -> None:
        self.tasks, self._roles, self._casting, self._cast = tasks, roles, casting, cast
        self._threads, self._progress = threads, progress

    def rubric(self, source: RubricSource) -> Rubric:
        return rubric_of(source, self.tasks, self._casting)

    def result(self, rubric: Rubric, seed: int) -> Result:
        trials: list[Trial] = []
        with ThreadPoolExecutor(self._threads if self._casting.is_remote else 1) as pool:
            try:
                for trial in pool.map(
                    Trying.run, (Trying(rubric, it, self._cast, seed) for it in self.tasks)
                ):
                    trials.append(trial)
                    self._progress(f"{rubric.name}: {len(trials)} of {len(self.tasks)} tasks")
            except BaseException:
                self._casting.hang_up()  # Or the pool would wait for every request in flight.
                raise
        roles = {
            "generator": rubric.author,
            "attacker": label_of(self._roles.attacker),
            "judge": rubric.author if rubric.function else label_of(self._roles.judge),
            **dict(zip(("oracle", "second_oracle"), self._cast.oracles, strict=False)),
        }
        return result_of(rubric.name, roles, trials)

    def audit(self, results: Sequence[Result], references: Sequence[Result]) -> Audit:
        warnings = [it for result in results for it in self._warnings(result)]
        return Audit(results=tuple(results), references=tuple(references), warnings=tuple(warnings))

    def _warnings(self, result: Result) -> Iterator[str]:
        if not result.controls.tasks:
            yield f"{result.rubric}: with no answerable control, rewarding refusal goes unnoticed"
        if isinstance(self._cast.judge, ChecklistJudge) and result.roles["judge"] == "checklist":
            pairs = zip(result.trials, self.tasks, strict=True)
            unread = [set(unread_in(it.rubric_text, task.brief)) for it, task in pairs]
            everywhere = sorted(set.intersection(*unread))
            for text in everywhere[:_MOST_NAMED]:
                yield f"{result.rubric}: the offline judge cannot measure, and left out: {text}"
            if others := len(set.union(*unread)) - len(everywhere[:_MOST_NAMED]):
                yield f"{result.rubric}: the offline judge left out {others} criteria on some task"


@contextmanager
def auditing(
    tasks: Iterable[PathLike],
    roles: Roles,
    out: Path | None,
    options: Options,
    progress: Progress | None,
) -> Iterator[Auditor]:
    """Until the block has ended well, chat replies are kept in `out`, to be paid for once."""
    loaded = load_tasks(tasks)
    if faults := faults_in(loaded):
        more = f" (`backtrail rubric check` lists {len(faults) - 1} more)" * (len(faults) > 1)
        raise UsageError(f"a task is faulty: {faults[0]}{more}")
    casting = Casting(roles, options, out / _REPLIES if out else None)
    with ExitStack() as stack:
        cast = stack.enter_context(casting.opened())
        if out:
            with writing_to(out):
                stack.enter_context(locked(out, "another audit is writing here"))
        yield Auditor(
            loaded, roles, casting, cast, options.concurrency, progress or (lambda _: None)
        )
        if out:
            shutil.rmtree(out / _REPLIES, ignore_errors=True)


def claim(out: Path | None, *also: str) -> None:
    if out:
        with writing_to(out):
            filing.begin(out, *also)
