"""What `--rubric` can name."""

import csv
import inspect
import io
from collections.abc import Callable, Sequence
from functools import partial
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
from backtrail.worlds.user_code import function_named

RubricSource = PathLike | Callable[..., Any]
REFERENCES = ("generic", "certificate")
_SHEETS = (".csv", ".tsv")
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
        return _function(casting.scorer(source), *_origin(source))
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
        function = function_named(target := name.removeprefix("python:"))
        home, _, called = target.rpartition(":")
        file = Path(home) if home.endswith(".py") else _origin(function)[1]
        return _function(casting.scorer(function), called, file)
    if name.endswith(".py"):
        raise UsageError(f"{name}: name its scoring function, as in python:{name}:FUNCTION")
    if not (path := Path(name)).exists():
        raise UsageError(
            f"{name}: a rubric is generic, certificate, a file that exists, chat:MODEL[@URL] "
            "or python:FILE:FUNCTION"
        )
    return Rubric(path.stem, _texts(path, tasks), path.name, path)


def _origin(function: Callable[..., Any]) -> tuple[str, Path | None]:
    """The name and the file of a function, of a `partial`, or of an object that can be called."""
    inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    code = getattr(inner if inspect.isroutine(inner) else type(inner).__call__, "__code__", None)
    return name, Path(code.co_filename) if code and Path(code.co_filename).is_file() else None


def _function(judge: FunctionJudge, name: str, file: Path | None) -> Rubric:
    # Its constants and helpers are part of what it pays for.
    text = masked(read_text(file, "function")) if file else ""
    return Rubric(name, lambda _: text, f"python:{name}", file, judge)


def _texts(path: Path, tasks: Sequence[Task]) -> Callable[[Task], str]:
    if path.suffix.lower() not in STRUCTURED:
        text = masked(read_text(path, "rubric"))
        text = _checked(_listed(text, path) if path.suffix.lower() in _SHEETS else text, str(path))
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


def _listed(sheet: str, path: Path) -> str:
    delimiter = max(",;\t", key=sheet.lstrip().partition("\n")[0].count)
    try:
        rows = csv.reader(io.StringIO(sheet, newline=""), delimiter=delimiter)
        header, *body = [it for it in rows if "".join(it).strip()] or [[]]
    except csv.Error as error:
        raise UsageError(f"{path}: {error}") from None
    names = [it.strip().lower() for it in header]
    if not (column := next((it for it in _TEXT_KEYS if it in names), None)):
        raise UsageError(f"{path}: its first row must name a column {' or '.join(_TEXT_KEYS)}")
    items = []
    for row in (dict(zip(names, it, strict=False)) for it in body):
        weight = row.get("weight", row.get("points", "")).strip() or "1"
        try:
            items.append({"text": row.get(column), "weight": float(weight.removesuffix("%"))})
        except ValueError:
            raise UsageError(f"{path}: the weight {weight!r} is not a number") from None
    return _text_of(items, str(path))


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
