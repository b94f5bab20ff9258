"""A folder of ours is as it was when its run ended."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.records.checking.citations import artifacts, citations
from backtrail.records.checking.documents import Item, read_json
from backtrail.records.checking.faults import Fault, shown
from backtrail.records.manifest import (
    FINDINGS,
    LEDGER,
    LONG_TEXTS,
    MANIFEST,
    OWN_NAME,
    Manifest,
    digest,
    file_inside,
)


def changes(folder: Path, root: Path, manifest: Manifest) -> Iterator[Fault]:
    file = str(folder / MANIFEST)
    if not manifest.finished:
        yield Fault(file, "finished", f"the last {manifest.made_by} did not finish")
    else:
        present = {path.name for path in folder.iterdir() if OWN_NAME.fullmatch(path.name)}
        for name in sorted({FINDINGS, LEDGER, *present} - manifest.parts.keys()):
            yield Fault(file, "parts", f"does not list {name}")
    yield from _changed(file, "parts", manifest.parts, folder)
    yield from _changed(file, "cited", manifest.cited, root)


def unhashed(
    folder: Path, root: Path, manifest: Manifest, records: Sequence[Item], units: Sequence[Item]
) -> Iterator[Fault]:
    names = {it.value["file"] for it in citations(records)} | {it.value for it in artifacts(units)}
    for name in sorted(names - manifest.cited.keys()):
        if file_inside(root, name):
            yield Fault(str(folder / MANIFEST), "cited", f"has no hash of {shown(name)}")


def loose_ends(
    folder: Path, manifest: Manifest, records: Sequence[Item], units: Sequence[Item]
) -> Iterator[Fault]:
    names = {it.value["fingerprint"] for it in records} | {it.value["coverage_id"] for it in units}
    for index, continuation in enumerate(manifest.continuations):
        for key, name in (("id", continuation.id), ("of", continuation.of)):
            if name not in names:
                field = f"continuations[{index}].{key}"
                yield Fault(str(folder / MANIFEST), field, f"no record or unit is {shown(name)}")


def long_texts(folder: Path) -> dict[str, str]:
    """The whole texts, by their stand-ins. The file is written only when there are some."""
    if not file_inside(folder, LONG_TEXTS):
        return {}
    stored = read_json(folder / LONG_TEXTS)
    texts = stored.get("texts") if isinstance(stored, dict) else None
    if not isinstance(texts, dict) or not all(isinstance(it, str) for it in texts.values()):
        raise UsageError(f"{folder / LONG_TEXTS}: its texts must be an object of strings")
    return texts


def _changed(file: str, key: str, hashes: Mapping[str, str], folder: Path) -> Iterator[Fault]:
    for name, saved in hashes.items():
        field = f"{key}[{shown(name)}]"
        try:
            if not (path := file_inside(folder, name)):
                yield Fault(file, field, f"the file is not inside {folder}")
            elif digest(path) != saved:
                yield Fault(file, field, "the file has changed since it was saved")
        except OSError as error:
            yield Fault(file, field, f"cannot read the file: {error.strerror}")
