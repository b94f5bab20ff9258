"""Running the protocol for some rubrics on some tasks."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import locked, writing_to
from backtrail.rubrics import filing
from backtrail.rubrics.checking import faults_in
from backtrail.rubrics.checklists import asides_in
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
        warnings += [it for result in references for it in result.incomplete[:_MOST_NAMED]]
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
            if others := sorted(set.union(*unread).difference(everywhere[:_MOST_NAMED])):
                yield f"{result.rubric}: on some tasks the offline judge left out {_some(others)}"
            texts = dict.fromkeys(it.rubric_text for it in result.trials)
            if asides := list(dict.fromkeys(it for text in texts for it in asides_in(text))):
                yield f"{result.rubric}: beside a list, the offline judge skips {_some(asides)}"


def _some(texts: Sequence[str]) -> str:
    return f'"{texts[0]}"' + f" and {len(texts) - 1} more" * (len(texts) > 1)


@contextmanager
def auditing(
    tasks: Sequence[Path],
    roles: Roles,
    out: Path | None,
    options: Options,
    progress: Progress | None,
) -> Iterator[Auditor]:
    """Until the block has ended well, chat replies are kept in `out`, to be paid for once."""
    if out and out.is_dir() and out.resolve() in (it.resolve() for it in tasks):
        raise UsageError(f"{out}: the records would be read as tasks; choose another folder")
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
