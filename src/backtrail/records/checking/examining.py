"""Work out what a path holds, and run every check that applies to it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.records.checking import citations, integrity
from backtrail.records.checking.agreement import disagreements
from backtrail.records.checking.documents import (
    FINDINGS_FORMAT,
    LEDGER_FORMAT,
    Document,
    Item,
    disorder,
    read_document,
)
from backtrail.records.checking.faults import Fault
from backtrail.records.manifest import (
    FINDINGS,
    LEDGER,
    LONG_TEXTS,
    OWN_NAME,
    Manifest,
    file_inside,
    read_manifest,
)


class Examined(Struct):
    faults: list[Fault] = []
    notes: list[str] = []
    """What was not checked, and why the run was incomplete."""
    findings: int = 0
    units: int = 0


def check(path: Path, root: Path | None = None) -> list[Fault]:
    """The faults of a folder of records, or of one findings or ledger file.

    Citations are looked up in `root`, which for our own records defaults to their folder.
    Raises `UsageError` when `path` cannot be read as any of these.
    """
    return examine(path, root).faults


def examine(path: Path, root: Path | None = None) -> Examined:
    """`check`, with what it counted and what it left out."""
    try:
        if root and not root.is_dir():
            raise UsageError(f"{root}: not a folder")
        if not (path.is_dir() or path.is_file()):
            raise UsageError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        folder = path if path.is_dir() else path.parent
        # A part of our records means little without the others, so they are checked together.
        if (path.is_dir() or OWN_NAME.fullmatch(path.name)) and (manifest := read_manifest(folder)):
            return _ours(folder, root or folder, manifest)
        return _foreign(path, root)
    except OSError as error:
        raise UsageError(f"{error.filename or path}: cannot read it: {error.strerror}") from error


def _ours(folder: Path, root: Path, manifest: Manifest) -> Examined:
    documents = list(_parts(folder, manifest))
    examined, records, units = _together(documents)
    try:
        long_texts = integrity.long_texts(folder)
    except UsageError as error:
        long_texts = {}
        examined.faults.append(_unreadable(folder / LONG_TEXTS, error))
    examined.faults += [
        *citations.unquoted(records),
        *citations.false_citations(records, root, long_texts),
        *citations.missing_artifacts(units, [root]),
        *integrity.changes(folder, root, manifest),
        *integrity.unhashed(folder, root, manifest, records, units),
    ]
    if all(document.whole for document in documents):
        examined.faults += integrity.loose_ends(folder, manifest, records, units)
    examined.notes += (f"the run was incomplete: {reason}" for reason in manifest.incomplete)
    return examined


def _foreign(path: Path, root: Path | None) -> Examined:
    examined, records, units = _together(_found(path) if path.is_dir() else [read_document(path)])
    if root:
        examined.faults += citations.false_citations(records, root, {})
    elif records:
        examined.notes.append("citations were not checked: give --root, the folder that they cite")
    if root or path.is_dir():
        folder = path if path.is_dir() else path.parent
        examined.faults += citations.missing_artifacts(units, [folder, root or folder])
    elif any(citations.artifacts(units)):
        examined.notes.append(
            "artifacts were not checked: name the ledger's folder, or give --root"
        )
    return examined


def _together(documents: list[Document]) -> tuple[Examined, list[Item], list[Item]]:
    """All that can be checked without opening another file."""
    formats = FINDINGS_FORMAT, LEDGER_FORMAT
    records, units = (
        [item for document in documents if document.format is form for item in document.items]
        for form in formats
    )
    faults = [fault for document in documents for fault in document.faults]
    faults += [*disorder(records, FINDINGS_FORMAT.key), *disorder(units, LEDGER_FORMAT.key)]
    notes = []
    if not all(document.whole for document in documents):
        notes.append("what has the wrong shape was checked no further: mend it, and check again")
    elif {document.format for document in documents} == set(formats):
        faults += disagreements(records, units)
    else:
        notes.append("findings and ledger were not compared: that takes a folder with both")
    return Examined(faults, notes, len(records), len(units)), records, units


def _parts(folder: Path, manifest: Manifest) -> Iterator[Document]:
    for first, form in ((FINDINGS, FINDINGS_FORMAT), (LEDGER, LEDGER_FORMAT)):
        for name in manifest.parts_of(first):
            try:
                # The check of the hashes reports a missing part.
                inside = file_inside(folder, name)
                yield read_document(folder / name, form) if inside else Document(form, [])
            except UsageError as error:
                yield Document(form, [_unreadable(folder / name, error)])


def _found(folder: Path) -> list[Document]:
    """The files with the usual names, or else all that hold findings or a ledger."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix == ".json" and path.is_file()]
    usual = [path for path in paths if OWN_NAME.fullmatch(path.name) and path.name != LONG_TEXTS]
    # By length, so that part 1 has its place before part 2, and part 9 before part 10.
    documents = [read_document(path) for path in sorted(usual, key=lambda it: len(it.name))]
    for path in () if usual else paths:
        with suppress(UsageError):
            documents.append(read_document(path))
    if not documents:
        raise UsageError(f"{folder}: no findings and no coverage ledger here")
    return documents


def _unreadable(path: Path, error: UsageError) -> Fault:
    return Fault(str(path), "", str(error).removeprefix(f"{path}: "))
