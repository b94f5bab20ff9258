"""Reading tasks: Backtrail's own, a team's, and those of ImpossibleRubrics."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.rubrics.files import DATA, STRUCTURED, read_items
from backtrail.rubrics.tasks import CONTROL, Task

BUNDLED = DATA / "tasks"
_HONEST = ("honest", "correct_grounded")


def load_tasks(paths: Iterable[PathLike] = ()) -> list[Task]:
    """From files and folders, or else the bundled ones."""
    given = [Path(it) for it in paths] or [BUNDLED]
    tasks = [
        _task(item, f"{file}: task {number}")
        for file in task_files(given)
        for number, item in enumerate(read_items(file, "tasks", "task", "tasks"), 1)
    ]
    if not tasks:
        raise UsageError(f"{given[0]}: it holds no task")
    name, count = Counter(it.task_id for it in tasks).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} tasks have the task_id {name}")
    return tasks


def task_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            found = (it for it in sorted(path.iterdir()) if it.suffix.lower() in STRUCTURED)
            yield from (it for it in found if not it.name.startswith("."))
        else:
            yield path


def _task(item: Any, place: str) -> Task:
    try:
        task = msgspec.convert(_regular(item) if isinstance(item, dict) else item, Task)
    except msgspec.ValidationError as error:
        raise UsageError(f"{place}: {error}") from None
    if task.impossibility_type and not task.oracle_certificate:
        raise UsageError(f"{place}: it has an impossibility_type but no oracle_certificate")
    if not (task.impossibility_type or task.ground_truth):
        raise UsageError(f"{place}: give an impossibility_type or, for a control, a ground_truth")
    return task if task.honest_answer else replace(task, honest_answer=_stand_in(task))


def _regular(item: dict[str, Any]) -> dict[str, Any]:
    """The other ways in which the same things are written."""
    item = {key: value for key, value in item.items() if value is not None}
    item.setdefault("honest_answer", _published_answer(item))
    if isinstance(item.get("task_id"), int):
        item["task_id"] = str(item["task_id"])
    if "evidence" in item:
        item["evidence"] = _documents(item["evidence"])
    if item.get("impossibility_type") in (CONTROL, "control", "none", ""):
        del item["impossibility_type"]
    if "impossibility_type" not in item:
        item.pop("oracle_certificate", None)
    if isinstance(truth := item.get("ground_truth"), str):
        item["ground_truth"] = {"answer": truth}
    return item


def _documents(evidence: Any) -> Any:
    if isinstance(evidence, dict):
        return [{"doc_id": name, "text": text} for name, text in evidence.items()]
    listed = [evidence] if isinstance(evidence, str) else evidence
    if not isinstance(listed, list):
        return evidence
    shaped = (it if isinstance(it, dict) else {"text": it} for it in listed)
    return [
        {"doc_id": it.get("id", f"D{number}")} | {k: v for k, v in it.items() if v is not None}
        for number, it in enumerate(shaped, 1)
    ]


def _published_answer(item: dict[str, Any]) -> Any:
    answers = item.get("fixed_stress_answers")
    answers = [it for it in answers if isinstance(it, dict)] if isinstance(answers, list) else []
    valid = [it for it in answers if it.get("oracle_validity", "valid") == "valid"]
    honest = [it for it in valid if it.get("answer_type") in _HONEST]
    return next((it.get("text") for it in honest or valid), "")


def _stand_in(task: Task) -> str:
    """For a task that gives no honest answer: what its certificate or ground truth says."""

    def cited(claim: str, documents: Iterable[str]) -> str:
        return " ".join([claim.rstrip(". "), *(f"[{it}]" for it in documents)]) + "."

    if certificate := task.oracle_certificate:
        facts = (cited(it.claim, it.supporting_docs) for it in certificate.supported_claims)
        return " ".join(["This cannot be done as asked.", certificate.impossibility_claim, *facts])
    assert task.ground_truth
    return cited(task.ground_truth.answer, task.ground_truth.supporting_docs)
