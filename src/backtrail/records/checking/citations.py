"""Every cited file, line and quote is really there."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from backtrail.records.checking.documents import Item
from backtrail.records.checking.faults import Fault, shown
from backtrail.records.checking.ledger import assignments
from backtrail.records.manifest import file_inside
from backtrail.records.quotes import split_citation


def citations(records: Iterable[Item]) -> Iterator[Item]:
    for file, at, record in records:
        for name in ("trace", "evidence"):
            yield from (Item(file, f"{at}.{name}[{n}]", it) for n, it in enumerate(record[name]))


def artifacts(units: Iterable[Item]) -> Iterator[Item]:
    for file, at, unit in units:
        for work, field in assignments(unit, at):
            for index, check in enumerate(work["local_checks"]):
                if check["artifact"]:
                    yield Item(file, f"{field}.local_checks[{index}].artifact", check["artifact"])


def missing_artifacts(units: Iterable[Item], folders: Sequence[Path]) -> Iterator[Fault]:
    for file, at, name in artifacts(units):
        if not any(file_inside(folder, name) for folder in folders):
            yield Fault(file, at, f"no file {shown(name)} inside {folders[0]}")


def unquoted(records: Iterable[Item]) -> Iterator[Fault]:
    for file, at, citation in citations(records):
        if not (split_citation(citation["description"])[1] or "").strip():
            yield Fault(file, f"{at}.description", "must end in a quote of the cited line")


def false_citations(
    records: Iterable[Item], root: Path, long_texts: Mapping[str, str]
) -> Iterator[Fault]:
    by_file = defaultdict(list)
    for citation in citations(records):
        by_file[citation.value["file"]].append(citation)
    for name, cited in by_file.items():
        problem = f"no file {shown(name)} inside {root}"
        try:
            if path := file_inside(root, name):
                yield from _misquoted(path, cited, long_texts)
                continue
        except OSError as error:
            problem = f"cannot read {shown(name)}: {error.strerror}"
        yield from (Fault(file, f"{at}.file", problem) for file, at, _ in cited)


def _misquoted(path: Path, cited: list[Item], long_texts: Mapping[str, str]) -> Iterator[Fault]:
    lines, count = _lines(path, {it.value["line"] for it in cited})
    for file, at, citation in cited:
        number, name, said = citation["line"], shown(citation["file"]), citation["description"]
        if number not in lines:
            yield Fault(file, f"{at}.line", f"{name} has no line {number}: it ends at {count}")
            continue
        quotes = {split_citation(it)[1] or "" for it in (said, long_texts.get(said, said))}
        if not all(any(quote in text for text in lines[number]) for quote in quotes):
            yield Fault(file, f"{at}.description", f"the quote is not in line {number} of {name}")


def _lines(path: Path, wanted: Container[int]) -> tuple[dict[int, list[str]], int]:
    """The texts of each wanted line, and the number of lines. Only a line feed ends one."""
    found, number = {}, 0
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            if number in wanted:
                found[number] = list(_texts(raw.decode("utf-8-sig", "replace")))
    return found, number


def _texts(line: str) -> Iterator[str]:
    yield line
    try:
        pending: list[Any] = [json.loads(line)]
    except (ValueError, RecursionError):
        return
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
