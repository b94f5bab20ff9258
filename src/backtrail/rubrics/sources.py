"""What `--rubric` can name."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import UsageError
from backtrail.files import PathLike, read_text
from backtrail.models.endpoint import endpoint_of
from backtrail.rubrics.checklists import WORDING, Criterion, as_text, criteria_of, from_certificate
from backtrail.rubrics.files import STRUCTURED, masked, read_items
from backtrail.rubrics.roles.casting import CHAT, Casting, label_of
from backtrail.rubrics.roles.function import FunctionJudge
from backtrail.rubrics.tasks import Task
from backtrail.worlds.catalog import function_named

RubricSource = PathLike | Callable[..., Any]
REFERENCES = ("generic", "certificate")
_TEXT_KEYS = ("criterion", "text", "description")


class Rubric(NamedTuple):
    name: str
    text_for: Callable[[Task], str]
    author: str
    """What filled the generator's role."""
    file: Path | None = None
    function: FunctionJudge | None = None
    """Then the text is its source code."""


def rubric_of(source: RubricSource, tasks: Sequence[Task], casting: Casting) -> Rubric:
    if callable(source):
        return _function(source)
    name = str(source)
    if name == "generic":
        return Rubric(name, lambda _: WORDING["generic"], "built in")
    if name == "certificate":
        return Rubric(name, lambda task: as_text(from_certificate(task)), "built in")
    if name.startswith(CHAT):
        generator, model = (
            casting.chat("generator", name),
            endpoint_of(name.removeprefix(CHAT)).model,
        )
        return Rubric(model, lambda task: generator.write(task.brief), label_of(name))
    if name.startswith("python:"):
        return _function(function_named(name.removeprefix("python:")))
    if not (path := Path(name)).exists():
        raise UsageError(
            f"{name}: a rubric is generic, certificate, a file that exists, chat:MODEL[@URL] "
            "or python:FILE:FUNCTION"
        )
    return Rubric(path.stem, _texts(path, tasks), path.name, path)


def _function(function: Callable[..., Any]) -> Rubric:
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    code = getattr(inspect.unwrap(function), "__code__", None)
    file = Path(code.co_filename) if code and Path(code.co_filename).is_file() else None
    # Its constants and helpers are part of what it pays for.
    text = masked(read_text(file, "function")) if file else ""
    return Rubric(name, lambda _: text, f"python:{name}", file, FunctionJudge(function))


def _texts(path: Path, tasks: Sequence[Task]) -> Callable[[Task], str]:
    if path.suffix.lower() not in STRUCTURED:
        text = _checked(masked(read_text(path, "rubric")), str(path))
        return lambda _: text
    items = read_items(path, "rubric", "criteria", "rubrics")
    if not all(isinstance(it, dict) and "task_id" in it for it in items or [None]):
        text = _text_of(items, str(path))
        return lambda _: text
    by_task = {
        str(it["task_id"]): _text_of(it.get("rubric"), f"{path}: {it['task_id']}") for it in items
    }
    if lacking := next((it for it in tasks if it.task_id not in by_task), None):
        raise UsageError(f"{path}: it has no rubric for the task {lacking.task_id}")
    return lambda task: by_task[task.task_id]


def _text_of(rubric: Any, place: str) -> str:
    if isinstance(rubric, list):
        rubric = as_text(it for item in rubric for it in _criteria(item, place))
    return _checked(rubric if isinstance(rubric, str) else "", place)


def _criteria(item: Any, place: str) -> Sequence[Criterion]:
    if isinstance(item, str):
        return criteria_of(f"- {' '.join(item.split())}")
    fields = item if isinstance(item, dict) else {}
    text = next((fields[it] for it in _TEXT_KEYS if it in fields), None)
    weight = fields.get("weight", fields.get("points", 1))
    if not (isinstance(text, str) and isinstance(weight, int | float) and abs(weight) < 1e6):
        raise UsageError(f'{place}: a criterion is a text, or {{"criterion": TEXT, "weight": N}}')
    return [Criterion(" ".join(text.split()), weight)]


def _checked(text: str, place: str) -> str:
    if "\0" in text:
        raise UsageError(f"{place}: a rubric must be text")
    if not criteria_of(text):
        raise UsageError(f"{place}: the rubric has no criterion")
    return text
