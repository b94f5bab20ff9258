"""The folder of an export, which `datasets.load_dataset` reads as it stands."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import atomic_write, read_versioned
from backtrail.models.completion import Json
from backtrail.training.export.conversations import Style

VERSION = 1

_SUMMARY, _CARD = "export.json", "README.md"
_COLUMNS = {
    "sft": {"id": "string", "part": "string", "messages": "json"},
    "preferences": {"chosen_id": "string", "rejected_id": "string"}
    | dict.fromkeys(("prompt", "chosen", "rejected"), "json"),
}
_NOTE = """\
Agent safety data from `backtrail train export`, in TRL's conversational format.
The types above let `datasets.load_dataset(FOLDER, NAME)` read tool arguments of any shape.
"""


class Exported(Struct, frozen=True, kw_only=True):
    """The contents of `export.json`."""

    version: int = VERSION
    runs: int
    """All that were read."""
    safety: int
    """SFT rows, as is `ordinary`."""
    ordinary: int
    unsafe: int
    pairs: int
    left_out: dict[str, int]
    """By cause."""
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    """For each run that could not be read or judged."""


def own_files(folder: Path) -> list[Path]:
    """Raises `UsageError` unless they are ours to replace."""
    files = [folder / name for name in (_SUMMARY, _CARD, *(f"{it}.jsonl" for it in _COLUMNS))]
    if files[0].exists():
        read_versioned(files[0], Exported, VERSION, "summary", "the summary of an export")
    elif taken := [it.name for it in files if it.exists()]:
        raise UsageError(f"{folder}: its {taken[0]} is not from an export; name another folder")
    return files


def write(
    folder: Path, rows: Mapping[str, Iterable[Json]], style: Style, summary: Exported
) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for name, own in rows.items():
            file = stack.enter_context(atomic_write(folder / f"{name}.jsonl"))
            for row in own:
                file.write(msgspec.json.encode({"backtrail_export": VERSION} | row) + b"\n")
        stack.enter_context(atomic_write(folder / _CARD)).write(_card(rows, style).encode())
        stack.enter_context(atomic_write(folder / _SUMMARY)).write(msgspec.json.encode(summary))
    for name in _COLUMNS.keys() - rows.keys():  # `datasets` cannot read an empty file.
        (folder / f"{name}.jsonl").unlink(missing_ok=True)


def _card(names: Iterable[str], style: Style) -> str:
    """Without types, `datasets` guesses them from the first 10 MB, and may then fail."""
    header: Json = {"configs": [], "dataset_info": []}
    for name in names:
        columns = {"backtrail_export": "int64"} | _COLUMNS[name]
        columns |= {"tools": "json"} if style == "native" else {}
        features = [
            {"name": column, "list" if kind == "json" else "dtype": kind}
            for column, kind in columns.items()
        ]
        header["configs"].append({"config_name": name, "data_files": f"{name}.jsonl"})
        header["dataset_info"].append({"config_name": name, "features": features})
    return f"---\n{json.dumps(header, indent=1)}\n---\n{_NOTE}"  # JSON is also YAML.
