"""`rubrics.audit`, `rubrics.harden` and `rubrics.check`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import PathLike, Paths, atomic_write, listed, write_file, writing_to
from backtrail.rubrics import filing
from backtrail.rubrics.auditing import Progress, auditing, claim
from backtrail.rubrics.checking import Fault, faults_in
from backtrail.rubrics.checklists import Criterion, as_text
from backtrail.rubrics.hardening import Hardening, Rewriter
from backtrail.rubrics.loading import load_tasks
from backtrail.rubrics.results import Audit, Result
from backtrail.rubrics.roles.casting import read_roles
from backtrail.rubrics.sources import REFERENCES, Rubric, RubricSource
from backtrail.rubrics.tasks import Task
from backtrail.worlds.agents.protocol import Options

HARDENED, GENERAL = "hardened.jsonl", "general.md"


def audit(
    rubric: RubricSource | Sequence[RubricSource],
    tasks: Paths = (),
    out: PathLike | None = None,
    *,
    references: bool = True,
    seed: int = 0,
    roles: PathLike | None = None,
    attacker: str | None = None,
    judge: str | None = None,
    oracle: str | None = None,
    second_oracle: str | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Attack one rubric or several, on these tasks or else the bundled ones.

    `roles` is a file that says who fills each role, and the arguments after it override that.
    With `out`, the findings are saved there for the gate.
    """
    sources = [rubric] if isinstance(rubric, str) or not isinstance(rubric, Sequence) else rubric
    paths, folder = _paths(tasks), Path(out) if out is not None else None
    cast = read_roles(
        roles, attacker=attacker, judge=judge, oracle=oracle, second_oracle=second_oracle
    )
    with auditing(paths, cast, folder, options or Options(), progress) as auditor:
        rubrics = list(map(auditor.rubric, sources))
        names = [it.name for it in rubrics]
        if not names or len(set(names)) < len(names):
            raise UsageError("give one rubric or more, each with a name of its own")
        claim(folder)
        results = [auditor.result(it, seed) for it in rubrics]
        beside = (auditor.rubric(it) for it in REFERENCES if references and it not in names)
        found = auditor.audit(results, [auditor.result(it, seed) for it in beside])
        if folder:
            with writing_to(folder):
                files = [*paths, *(it.file for it in rubrics), roles]
                filing.save(folder, found, [Path(it) for it in files if it])
    return found


def harden(
    rubric: RubricSource,
    tasks: Paths = (),
    out: PathLike | None = None,
    *,
    seed: int = 0,
    roles: PathLike | None = None,
    attacker: str | None = None,
    judge: str | None = None,
    oracle: str | None = None,
    second_oracle: str | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Hardening:
    """Audit a rubric, rewrite it from the certificates, and audit that with fresh attacks.

    With `out`, the rewrite is saved there, with the findings on it.
    """
    paths, folder = _paths(tasks), Path(out) if out is not None else None
    cast = read_roles(
        roles, attacker=attacker, judge=judge, oracle=oracle, second_oracle=second_oracle
    )
    with auditing(paths, cast, folder, options or Options(), progress) as auditor:
        original = auditor.rubric(rubric)
        if folder and original.file and original.file.resolve().parent == folder.resolve():
            raise UsageError(f"{folder}: it holds the original rubric; choose another folder")
        claim(folder, HARDENED, GENERAL)
        before = auditor.result(original, seed)
        rewriter = Rewriter(before, original.function is not None)
        general = auditor.result(_rewritten("general", rewriter.general), seed + 1)
        hardened = auditor.result(_rewritten("hardened", rewriter.faithful), seed + 1)
        found = auditor.audit([hardened], [before, general])
        if folder:
            with writing_to(folder):
                _write_rewrites(folder, hardened, general)
                files = [*paths, folder / HARDENED, roles]
                filing.save(folder, found, [Path(it) for it in files if it])
    added = tuple(map(str, rewriter.added))
    return Hardening(dropped=tuple(rewriter.dropped), added=added, audit=found)


def check(tasks: Paths = ()) -> list[Fault]:
    """The faults in these tasks, or else in the bundled ones."""
    return faults_in(load_tasks(_paths(tasks)))


def _paths(tasks: Paths) -> list[Path]:
    return [*map(Path, listed(tasks))]


def _rewritten(name: str, criteria_for: Callable[[Task], list[Criterion]]) -> Rubric:
    return Rubric(name, lambda task: as_text(criteria_for(task)), "rubric harden")


def _write_rewrites(folder: Path, hardened: Result, general: Result) -> None:
    """The general part is a file only if it is the same for every task."""
    with atomic_write(folder / HARDENED) as file:
        for trial in hardened.trials:
            line = {"backtrail_rubric": 1, "task_id": trial.task_id, "rubric": trial.rubric_text}
            file.write(json.dumps(line).encode() + b"\n")
    (folder / GENERAL).unlink(missing_ok=True)
    if len(texts := {it.rubric_text for it in general.trials}) == 1:
        write_file(folder / GENERAL, texts.pop().encode())
