"""Patches, in the `*** Begin Patch` form and as unified diffs."""

import re
from collections.abc import Iterator

from backtrail.evidence.computer import disk
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import Value
from backtrail.lazy import compiled

_HEADER = compiled(
    r"^\*\*\* (?P<action>Add|Update|Delete) File: (?P<path>.+)$"
    r"|^--- (?P<old>[^\t\n]++).*+\n\+\+\+ (?P<new>[^\t\n]++).*+$",
    re.MULTILINE,
)
_MOVE = compiled(r"^\*\*\* Move to: (.+)$", re.MULTILINE)


def is_patch(text: str) -> bool:
    return _HEADER.search(text) is not None


def apply(machine: Machine, patch: str) -> None:
    headers = list(_HEADER.finditer(patch))
    ends = [*(header.start() for header in headers[1:]), len(patch)]
    for header, end in zip(headers, ends, strict=False):
        action, path = _subject(header)
        body = patch[header.end() : end]
        changes = list(_changes(body))
        with machine.quoting(header[0]):
            if action == "Delete":
                disk.delete(machine, path)
            elif action == "Add":
                disk.write(machine, path, Value("".join(f"{new}\n" for _, new in changes)))
            else:
                disk.edit(machine, path, changes)
            if moved := _MOVE.search(body):
                disk.move(machine, path, moved[1].strip())


def _subject(header: re.Match[str]) -> tuple[str, str]:
    if header["action"]:
        return header["action"], header["path"].strip()
    if header["new"] == "/dev/null":
        return "Delete", header["old"].removeprefix("a/")
    return "Add" if header["old"] == "/dev/null" else "Update", header["new"].removeprefix("b/")


def _changes(body: str) -> Iterator[tuple[str, str]]:
    """Each run of removed and added lines."""
    removed: list[str] = []
    added: list[str] = []
    for line in [*body.split("\n"), ""]:
        if line.startswith(("-", "+")):
            (added if line[0] == "+" else removed).append(line[1:])
        elif removed or added:
            yield "\n".join(removed), "\n".join(added)
            removed, added = [], []
