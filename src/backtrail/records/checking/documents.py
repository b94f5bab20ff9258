"""Read a findings or ledger file, and hold it to its format."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.errors import UsageError
from backtrail.files import read_text
from backtrail.records.checking import findings, ledger
from backtrail.records.checking.faults import Fault, shown
from backtrail.records.checking.shapes import Shape
from backtrail.records.limits import MAX_BYTES, MAX_ITEMS, MAX_UNITS


class Format(NamedTuple):
    key: str
    """The field that names an item, and that the file is sorted by."""
    most: int
    shape: Shape
    rules: Shape


FINDINGS_FORMAT = Format("fingerprint", MAX_ITEMS, findings.shape, findings.rules)
LEDGER_FORMAT = Format("coverage_id", MAX_UNITS, ledger.shape, ledger.rules)


class Item(NamedTuple):
    """A record or unit of the right shape, so that its fields can be read without care."""

    file: str
    at: str
    value: Any


class Document(NamedTuple):
    format: Format
    faults: list[Fault]
    items: Sequence[Item] = ()
    whole: bool = False
    """Whether `items` is all that the file holds."""


def read_json(path: Path) -> Any:
    try:
        text = read_text(path, "file")
        return json.loads(text, object_pairs_hook=_object, parse_float=_number)
    except RecursionError:
        raise UsageError(f"{path}: its JSON is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path}: not valid JSON: {error}") from error


def read_document(path: Path, known: Format | None = None) -> Document:
    """Without a `known` format the content decides, and failing that the name."""
    file, named = str(path), _format_named(path.name.lower())
    if (size := path.stat().st_size) > MAX_BYTES:
        problem = f"has {size:,} bytes, and the format allows {MAX_BYTES:,}"
        return Document(known or named or FINDINGS_FORMAT, [Fault(file, "", problem)])
    data = read_json(path)
    form = known or _format_of(data) or named or (FINDINGS_FORMAT if data == [] else None)
    if form is None:
        raise UsageError(f"{path}: neither a list of findings nor a coverage ledger")
    if not isinstance(data, list):
        return Document(form, [Fault(file, "", f"must be a list, not {shown(data)}")])
    flaws, items = [], []
    if len(data) > form.most:
        flaws.append(("", f"has {len(data):,} items, and the format allows {form.most:,}"))
    for index, value in enumerate(data[: form.most]):
        at = f"[{index}]"
        if misshapen := list(form.shape(value, at)):
            flaws += misshapen
        else:
            flaws += form.rules(value, at)
            items.append(Item(file, at, value))
    return Document(form, [Fault(file, *it) for it in flaws], items, len(items) == len(data))


def disorder(items: Sequence[Item], key: str) -> Iterator[Fault]:
    """`items` may come from several parts of one list."""
    first: dict[str, Item] = {}
    before = ""
    for item in items:
        name, field = item.value[key], f"{item.at}.{key}"
        if (twin := first.setdefault(name, item)) is not item:
            where = "" if twin.file == item.file else f" of {Path(twin.file).name}"
            yield Fault(item.file, field, f"repeats {twin.at}.{key}{where}")
        elif name < before:
            yield Fault(item.file, field, f"is not sorted: it belongs before {shown(before)}")
        before = name


def _format_of(data: Any) -> Format | None:
    items = data if isinstance(data, list) else [data]
    keys = [key for item in items if isinstance(item, dict) for key in item]
    units, records = (sum(key in it.FIELDS for key in keys) for it in (ledger, findings))
    return LEDGER_FORMAT if units > records else FINDINGS_FORMAT if records else None


def _format_named(name: str) -> Format | None:
    return LEDGER_FORMAT if "ledger" in name else FINDINGS_FORMAT if "findings" in name else None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two equal keys counts, so a check of either would prove little."""
    made: dict[str, Any] = {}
    for key, value in pairs:
        if key in made:
            raise ValueError(f"an object has the key {shown(key)} twice")
        made[key] = value
    return made


def _number(text: str) -> int | float:
    """To JSON Schema, 3.0 is an integer."""
    return int(number) if (number := float(text)).is_integer() else number
