"""Write the records of a run to a folder, and read them back."""

import hashlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import write_file
from backtrail.records import junit, sarif
from backtrail.records.limits import MAX_ITEMS, MAX_UNITS
from backtrail.records.manifest import (
    FINDINGS,
    JUNIT,
    LEDGER,
    LONG_TEXTS,
    MANIFEST,
    OWN_NAME,
    SARIF,
    Manifest,
    digest,
    file_inside,
    new_manifest,
    read_manifest,
)
from backtrail.records.splitting import Object, Splitter, encoded, joined, parts
from backtrail.records.types import Maker, Records


def begin(folder: Path, made_by: Maker, also: Collection[str] = ()) -> None:
    """Claim `folder`, to write the names in `also` too. Until `save`, it loads as incomplete."""
    _claim(folder, made_by, also)


def save(folder: Path, records: Records, also: Collection[str] = ()) -> None:
    """Write the files that the records cite, and those in `also`, first: their hashes are taken."""
    records = replace(
        records,
        findings=tuple(sorted(records.findings, key=lambda record: record.fingerprint)),
        units=tuple(sorted(records.units, key=lambda unit: unit.coverage_id)),
    )
    splitter = Splitter()
    findings = splitter.findings(msgspec.to_builtins(records.findings))
    units = splitter.units(msgspec.to_builtins(records.units))
    files = _numbered(FINDINGS, findings, MAX_ITEMS) | _numbered(LEDGER, units, MAX_UNITS)
    if splitter.long_texts:
        files[LONG_TEXTS] = encoded({"version": 1, "texts": splitter.long_texts})
    files[SARIF] = sarif.encode(records.findings)
    files[JUNIT] = junit.encode(f"backtrail {records.made_by}", junit.cases(records))

    earlier = _claim(folder, records.made_by)
    for name, data in files.items():
        write_file(folder / name, data)
    for name in earlier.parts.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    cited = {name: file_inside(folder, name) for name in sorted({*_cited(records), *also})}
    manifest = replace(
        new_manifest(records.made_by),
        finished=True,
        incomplete=records.incomplete,
        parts={name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        cited={name: digest(path) for name, path in cited.items() if path},
        continuations=tuple(splitter.continuations),
    )
    write_file(folder / MANIFEST, encoded(msgspec.to_builtins(manifest)))


def load(folder: Path) -> Records:
    """What `save` was given, sorted. Unlike `check`, this does not open the cited files."""
    manifest = read_manifest(folder)
    if manifest is None:
        raise UsageError(
            f"{folder}: no records here; `--out` of `audit`, `scan` or `rubric audit` writes them"
        )
    unfinished = () if manifest.finished else (f"the last {manifest.made_by} did not finish",)
    about = {"made_by": manifest.made_by, "incomplete": (*manifest.incomplete, *unfinished)}
    try:
        findings, units = (_items(folder, manifest, first) for first in (FINDINGS, LEDGER))
        texts = _read(folder, manifest, LONG_TEXTS)["texts"] if LONG_TEXTS in manifest.parts else {}
        whole = joined(findings, units, manifest.continuations, texts)
        return msgspec.convert(whole | about, Records)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{folder}: the records are damaged: {error}") from error


def own_files(folder: Path) -> tuple[Path, ...]:
    """The files that `save` wrote or will write, without those that the records cite."""
    try:
        manifest = read_manifest(folder)
    except UsageError:
        manifest = None
    names = FINDINGS, LEDGER, SARIF, JUNIT, *(manifest.parts if manifest else ()), MANIFEST
    return tuple(folder / name for name in dict.fromkeys(names))


def _claim(folder: Path, made_by: Maker, also: Collection[str] = ()) -> Manifest:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: not a folder")
    manifest = read_manifest(folder)
    if manifest is None:
        for path in sorted(folder.glob("*")):
            if OWN_NAME.fullmatch(path.name) or path.name in (MANIFEST, *also):
                raise UsageError(f"{path}: Backtrail did not write this; choose another folder")
        manifest = new_manifest(made_by)
    if manifest.made_by != made_by:
        raise UsageError(
            f"{folder}: it holds the records of `backtrail {manifest.made_by}`; "
            "choose another folder"
        )
    write_file(folder / MANIFEST, encoded(msgspec.to_builtins(replace(manifest, finished=False))))
    return manifest


def _numbered(first: str, items: list[Object], most: int) -> dict[str, bytes]:
    return {
        first if number == 1 else first.replace(".json", f"-{number}.json"): encoded(part)
        for number, part in enumerate(parts(items, most), 1)
    }


def _cited(records: Records) -> Iterator[str]:
    for record in records.findings:
        yield from (item.file for item in record.trace)
        yield from (item.file for item in record.evidence)
    for unit in records.units:
        for checks in (unit.local_checks, *(it.local_checks for it in unit.attempts)):
            yield from (check.artifact for check in checks if check.artifact)


def _items(folder: Path, manifest: Manifest, first: str) -> list[Object]:
    if manifest.finished and first not in manifest.parts:
        raise ValueError(f"{MANIFEST} does not list {first}")
    return [item for name in manifest.parts_of(first) for item in _read(folder, manifest, name)]


def _read(folder: Path, manifest: Manifest, name: str) -> Any:
    if not (path := file_inside(folder, name)):
        raise ValueError(f"{name} is missing")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from error
    if hashlib.sha256(data).hexdigest() != manifest.parts[name]:
        raise ValueError(f"{name} has changed since it was saved")
    return json.loads(data)
