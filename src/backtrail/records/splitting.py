"""Fit records into the formats' limits without losing anything, and put them together again.

This works on plain JSON values. A record with too long a list becomes several, each valid alone.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from backtrail.records.limits import MAX_BYTES, MAX_ITEMS, MAX_LEDGER_TEXT
from backtrail.records.manifest import LONG_TEXTS, Continuation
from backtrail.records.quotes import cited, split_citation
from backtrail.records.types import Refs

Object = dict[str, Any]
Seam = dict[str, Any] | None
"""How a piece attaches to the one before it.

For an object: the fields that go on, each with its own seam. For a list: the seam of its first
item if that carries on the last item before it, and otherwise None.
"""

# A record has at most 6 lists and 12 texts, so with these a piece stays below `MAX_BYTES`.
_LIST_BYTES = 400_000
_RECORD_TEXT = 16_000
_NAMES = {"coverage_id", "canonical_refs", "fingerprint", "result_fingerprints"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def encoded(value: object) -> bytes:
    # A log can hold half a surrogate pair. This handler writes it as JSON's own escape.
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def parts(items: Iterable[Object], most: int) -> Iterator[list[Object]]:
    """The items of each file. There is always one."""
    part: list[Object] = []
    size = 0
    for item in items:
        added = len(encoded([item]))
        if part and (len(part) == most or size + added > MAX_BYTES):
            yield part
            part, size = [], 0
        part.append(item)
        size += added
    yield part


class Splitter:
    """Give it the findings, then the units. It notes what `joined` will need."""

    def __init__(self) -> None:
        self.continuations: list[Continuation] = []
        self.long_texts: dict[str, str] = {}
        self._later: dict[str, list[str]] = {}

    def findings(self, records: list[Object]) -> list[Object]:
        split = []
        for record in records:
            too_big = len(encoded([record])) > MAX_BYTES
            record = self._shortened(record, _RECORD_TEXT if too_big else MAX_BYTES)
            if _fits(record):
                split.append(record)
                continue
            first, pieces = record["fingerprint"], _pieces(record)
            for number, (piece, seam) in enumerate(pieces, 1):
                if seam:
                    piece["fingerprint"] = name = f"{first}+part{number}"
                    piece["title"] += f" (part {number})"
                    self.continuations.append(Continuation(name, first, seam))
                    self._later.setdefault(first, []).append(name)
                split.append(_retraced(piece))
        return sorted(split, key=lambda record: record["fingerprint"])

    def units(self, units: list[Object]) -> list[Object]:
        split = []
        for whole in units:
            unit = self._shortened(whole, MAX_LEDGER_TEXT)
            for work in (unit, *unit["attempts"]):
                found = work["result_fingerprints"]
                later = [name for first in found for name in self._later.get(first, ())]
                work["result_fingerprints"] = [*found, *later]
            if _fits(unit):
                split.append(unit)
                continue
            for number, (piece, seam) in enumerate(_pieces(unit), 1):
                if seam:
                    refs, suffix = unit["canonical_refs"], f" (part {number})"
                    piece["canonical_refs"] = refs | {"subsystem": refs["subsystem"] + suffix}
                    piece["subsystem"] = unit["subsystem"][: MAX_LEDGER_TEXT - len(suffix)] + suffix
                    piece["coverage_id"] = name = Refs(**piece["canonical_refs"]).coverage_id
                    self.continuations.append(Continuation(name, unit["coverage_id"], seam))
                split.append(_reviewed(piece))
        return sorted(split, key=lambda unit: unit["coverage_id"])

    def _shortened(self, record: Object, most: int) -> Object:
        def kept(text: str) -> str:
            return max(_SURROGATE.split(text), key=len)[: most // 5]

        def stand_in(text: str) -> str:
            # Cloudflare's validator counts in UTF-16, and refuses half a surrogate pair.
            raw = text.encode("utf-16-le", "surrogatepass")
            if len(raw) <= 2 * most and not _SURROGATE.search(text):
                return text
            key = hashlib.sha256(raw).hexdigest()[:16]
            note = f"… [{key}: the whole text is in {LONG_TEXTS}]"
            summary, quote = split_citation(text)
            short = cited(kept(summary) + note, kept(quote)) if quote else kept(text) + note
            short = short.lstrip()
            self.long_texts[short] = text
            return short

        return {key: it if key in _NAMES else _texts(it, stand_in) for key, it in record.items()}


def joined(
    findings: list[Object],
    units: list[Object],
    continuations: tuple[Continuation, ...],
    long_texts: dict[str, str],
) -> Object:
    """The findings and units as they were before a `Splitter` had them."""
    named = {it["fingerprint"]: it for it in findings} | {it["coverage_id"]: it for it in units}
    for it in continuations:
        _attach(named[it.of], named[it.id], it.lists)
    later, continued = {it.id for it in continuations}, {it.of for it in continuations}
    for work in (it for unit in units for it in (unit, *unit["attempts"])):
        work["result_fingerprints"] = [it for it in work["result_fingerprints"] if it not in later]
    whole = {
        "findings": [
            _retraced(it) if it["fingerprint"] in continued else it
            for it in findings
            if it["fingerprint"] not in later
        ],
        "units": [
            _reviewed(it) if it["coverage_id"] in continued else it
            for it in units
            if it["coverage_id"] not in later
        ],
    }
    return _texts(whole, lambda text: long_texts.get(text, text)) if long_texts else whole


def _texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _texts(it, change) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [_texts(it, change) for it in value]
    return change(value) if isinstance(value, str) else value


def _fits(record: Object) -> bool:
    return _longest(record) <= MAX_ITEMS and len(encoded([record])) <= MAX_BYTES


def _longest(value: object) -> int:
    if isinstance(value, dict):
        return max(map(_longest, value.values()), default=0)
    return max([len(value), *map(_longest, value)]) if isinstance(value, list | tuple) else 0


def _pieces(value: Any) -> list[tuple[Any, Seam]]:
    if isinstance(value, list | tuple):
        return _stretches(value)
    if not isinstance(value, dict):
        return [(value, None)]
    # Beside checks, the reviewed paths follow from theirs.
    derived = "reviewed_paths" if "local_checks" in value else None
    fields = {key: _pieces([] if key == derived else it) for key, it in value.items()}
    first = {key: it[0][0] for key, it in fields.items()}
    # Many lists may not be empty, so one that has ended repeats an item.
    repeated = {key: it[:1] if isinstance(it, list) else it for key, it in first.items()}
    pieces: list[tuple[Any, Seam]] = [(first, None)]
    for index in range(1, max(map(len, fields.values()), default=0)):
        more = {key: it[index] for key, it in fields.items() if index < len(it)}
        piece = repeated | {key: it for key, (it, _) in more.items()}
        pieces.append((piece, {key: seam for key, (_, seam) in more.items()}))
    return pieces


def _stretches(items: Iterable[Any]) -> list[tuple[Any, Seam]]:
    stretches: list[tuple[Any, Seam]] = [([], None)]
    count = size = 0
    for piece, seam in (it for item in items for it in _pieces(item)):
        # A check counts for each of its paths, since its unit must list them all.
        paths = piece.get("reviewed_paths", ()) if isinstance(piece, dict) else ()
        weight, added = len(paths) or 1, len(encoded(piece))
        if seam or (count and (count + weight > MAX_ITEMS or size + added > _LIST_BYTES)):
            stretches.append(([], seam))
            count = size = 0
        stretches[-1][0].append(piece)
        count, size = count + weight, size + added
    return stretches


def _attach(whole: Any, piece: Any, seam: Seam) -> None:
    if isinstance(whole, dict):
        for key, inner in (seam or {}).items():
            _attach(whole[key], piece[key], inner)
    elif seam:
        _attach(whole[-1], piece[0], seam)
        whole.extend(piece[1:])
    else:
        whole.extend(piece)


def _retraced(record: Object) -> Object:
    """Every trace of several items, even a stretch of one, runs from an entrypoint to a sink."""
    trace = record["trace"]
    if len(trace) < 2:
        return record
    kinds = ["entrypoint", *["propagation"] * (len(trace) - 2), "sink"]
    return record | {"trace": [it | {"kind": kind} for it, kind in zip(trace, kinds, strict=True)]}


def _reviewed(owner: Object) -> Object:
    """A unit or an attempt, with the reviewed paths of the checks that it now has."""
    paths = sorted({path for check in owner["local_checks"] for path in check["reviewed_paths"]})
    attempts = {"attempts": list(map(_reviewed, owner["attempts"]))} if "attempts" in owner else {}
    return owner | {"reviewed_paths": paths} | attempts
