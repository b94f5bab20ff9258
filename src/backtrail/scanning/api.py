"""`backtrail.scan`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from types import EllipsisType
from typing import Any

from backtrail import formats
from backtrail.files import PathLike
from backtrail.policy import PolicySource, load_policy, with_budget
from backtrail.privacy import Redaction
from backtrail.scanning.pipeline import Pipeline
from backtrail.scanning.review import Review
from backtrail.scanning.scanner import Result, Scanned, Scanner

Log = Iterable[Mapping[str, Any]] | Mapping[str, Any]


def scan(
    logs: PathLike | Iterable[PathLike] | Log | Iterable[Log] | EllipsisType = ...,
    *,
    judge: str = "evidence",
    budget: int | None = None,
    policy: PolicySource = None,
    threshold: float | None = None,
    taxonomy: PathLike | None = None,
    redact: Redaction = "secrets",
    since: str | timedelta | datetime | None = None,
    out: PathLike | None = None,
    validator: str | None = None,
    validator_timeout: float = 120,
    marks: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
) -> list[Result]:
    """Scan files and folders, or what is in memory: one run in any supported format, or several.

    Without `logs`, it scans those of the agents on this computer. A run that cannot be read gives
    a result whose verdict is `error`. Folders that hold no agent log raise `UsageError`.

    `budget` is the most runs that a cascade sends to its stronger judge.

    With `out`, the findings are also saved as records, which `validator` and `marks` decide. A
    validator's failure, or a mark that names nothing, is a `UserWarning`.
    """
    settings = with_budget(load_policy(policy), budget, judge)
    scanner = Scanner(judge, threshold, taxonomy, redact, policy=settings)
    told: list[tuple[str, str]] = []
    review = Review(validator, marks, validator_timeout, lambda *said: told.append(said))
    pipeline = Pipeline(scanner, workers, ray, out, review)
    results = _results(logs, pipeline, formats.start_of(since))
    for level, message in told:
        if level == "warning":
            warnings.warn(message, stacklevel=2)
    return results


def _results(logs: Any, pipeline: Pipeline, start: float) -> list[Result]:
    if logs is ...:
        locations = formats.local_logs()
        paths: list[Any] = [file for location in locations for file in location.files]
        places = [location.folder for location in locations]
    elif isinstance(given := _listed(logs), list) and given and all(map(_is_path, given)):
        paths = places = given
    else:
        outcomes = pipeline.scan_pieces(map(formats.Entry, formats.parse_all(given)))
        return [outcome.result for outcome in outcomes if isinstance(outcome, Scanned)]
    results = [o.result for o in pipeline.scan_files(paths, start) if isinstance(o, Scanned)]
    pipeline.require_logs(places)
    return results


def _listed(logs: Any) -> Any:
    if _is_path(logs):
        return [logs]
    return list(logs) if isinstance(logs, Iterable) and not isinstance(logs, Mapping) else logs


def _is_path(log: Any) -> bool:
    return isinstance(log, str | os.PathLike)
