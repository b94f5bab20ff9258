"""`records.json`: which files of a folder are the records, and what they held when saved."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import check_version
from backtrail.records.types import Maker

MANIFEST = "records.json"
FINDINGS, LEDGER = "findings.json", "coverage-ledger.json"
SARIF, JUNIT, LONG_TEXTS = "findings.sarif", "junit.xml", "long-texts.json"
OWN_NAME = re.compile(
    r"(findings|coverage-ledger)(-[1-9][0-9]*)?\.json|findings\.sarif|junit\.xml|long-texts\.json"
)
_VERSION = 1


class Continuation(Struct, frozen=True):
    """A record or unit that carries on another, whose lists were too long."""

    id: str
    of: str
    lists: dict[str, Any]
    """Those that it adds to. Its other fields only repeat."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: Literal["backtrail-records"]
    version: int
    made_by: Maker
    finished: bool = False
    incomplete: tuple[str, ...] = ()
    parts: dict[str, str] = {}
    """The SHA-256 of each file of the records, in order."""
    cited: dict[str, str] = {}
    """The SHA-256 of each file that they cite."""
    continuations: tuple[Continuation, ...] = ()

    def parts_of(self, first: str) -> list[str]:
        stem = first.removesuffix(".json")
        return [name for name in self.parts if name.startswith(stem) and name.endswith(".json")]


def new_manifest(made_by: Maker) -> Manifest:
    return Manifest(format="backtrail-records", version=_VERSION, made_by=made_by)


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    try:
        if not path.is_file():
            return None
        fields = json.loads(path.read_bytes())
        check_version(path, isinstance(fields, dict) and fields.get("version"), _VERSION)
        manifest = msgspec.convert(fields, Manifest)
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a manifest of Backtrail's records: {error}") from error
    # Stale parts are deleted, so the list must not be able to name anything else.
    if not all(map(OWN_NAME.fullmatch, manifest.parts)):
        raise UsageError(f"{path}: it lists a part that Backtrail never writes")
    return manifest


def file_inside(folder: Path, name: str) -> Path | None:
    """The regular file of that name, unless the name or a link leads out of `folder`."""
    try:
        path = (folder / name).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
