"""The file that a team commits: the findings that it knows, and those that it has set aside."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from backtrail.audit.keeping.reproductions import Recipe
from backtrail.errors import UsageError
from backtrail.files import PathLike, check_version, read_text, rewrite
from backtrail.records.types import Level

VERSION = 1
USUAL_NAME = "baseline.json"


class _Table(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Known(_Table, kw_only=True):
    fingerprint: str
    title: str
    state: Literal["open", "fixed"]
    severity: Level | None
    recipe: Recipe | None = None
    """With it, no later audit needs to come upon the finding again. One from logs has none."""


class Suppression(_Table, kw_only=True):
    fingerprint: str
    reason: Annotated[str, Meta(pattern=r"\S")]
    until: date | None = None
    """The last day on which it holds."""


class Baseline(_Table, kw_only=True):
    backtrail_baseline: Annotated[int, Meta(ge=1)]
    suppressions: list[Suppression] = []
    findings: list[Known] = []


def path_of(given: PathLike) -> Path:
    return Path(given, USUAL_NAME) if Path(given).is_dir() else Path(given)


def has_passed(until: date | None) -> bool:
    return until is not None and until < datetime.now(UTC).date()


def read(path: Path) -> Baseline:
    if not path.exists():
        return Baseline(backtrail_baseline=VERSION)
    try:
        raw = msgspec.json.decode(read_text(path, "baseline"))
        version = raw.get("backtrail_baseline") if isinstance(raw, dict) else None
        check_version(path, version, VERSION)
        baseline = msgspec.convert(raw, Baseline)
    except (ValueError, RecursionError) as error:
        problem = str(error).replace(r"Expected `str` matching regex '\\S'", "Give a reason")
        raise UsageError(f"{path}: not a baseline: {problem}") from None
    for listed in (baseline.findings, baseline.suppressions):
        names = [it.fingerprint for it in listed]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"{path}: it lists {twice} twice")
    return baseline


def write(path: Path, baseline: Baseline) -> None:
    """Sorted, with a line for each entry, so that a diff shows just what was accepted."""

    def listed(entries: list[Known] | list[Suppression]) -> bytes:
        ordered = sorted(entries, key=lambda entry: entry.fingerprint)
        lines = (
            b"\n    " + msgspec.json.format(msgspec.json.encode(it), indent=0) for it in ordered
        )
        return b"[%s%s]" % (b",".join(lines), b"\n  " if entries else b"")

    layout = b'{\n  "backtrail_baseline": %d,\n  "suppressions": %s,\n  "findings": %s\n}\n'
    rewrite(path, layout % (VERSION, listed(baseline.suppressions), listed(baseline.findings)))
