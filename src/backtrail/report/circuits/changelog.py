"""A changelog between two circuits or two dictionaries."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from backtrail.circuits.diffing import Change, Changelog
from backtrail.files import atomic_write, writing_to
from backtrail.report.circuits.wording import said_of_drift, share
from backtrail.report.layout.escaping import markdown_prose
from backtrail.report.terminal import inert

_MOST_SHOWN = 10


def show_changelog(console: Console, changelog: Changelog) -> None:
    for sentence in _summary(changelog):
        console.print(inert(sentence))
    for section, entries in _sections(changelog):
        console.print(Text(f"\n{section}", "bold"))
        more = len(entries) - _MOST_SHOWN
        for entry in entries[:_MOST_SHOWN] + [f"and {more} more; see --out"] * (more > 0):
            console.print(Text.assemble("  ", inert(entry)))


def write_changelog(changelog: Changelog, path: Path) -> None:
    parts = [f"# {markdown_prose(f'From {changelog.old} to {changelog.new}')}"]
    parts += map(markdown_prose, _summary(changelog))
    for section, entries in _sections(changelog):
        parts += f"## {section}", "\n".join(f"- {markdown_prose(it)}" for it in entries)
    with writing_to(path), atomic_write(path) as file:
        file.write(("\n\n".join(parts) + "\n").encode(errors="replace"))


def _summary(changelog: Changelog) -> Iterator[str]:
    if changelog.overlap is not None:
        yield f"The circuits share {share(changelog.overlap, 0)} of their heads' strength."
    if changelog.drift:
        yield said_of_drift(changelog.drift)
    if not changelog.changes:
        yield "Nothing notable has changed."


def _sections(changelog: Changelog) -> Iterator[tuple[str, list[str]]]:
    for section, changes in groupby(changelog.changes, lambda it: it.section):
        if section != "dictionary":
            yield section.capitalize(), list(map(_entry, changes))


def _entry(it: Change) -> str:
    before, after = (x if isinstance(x, str) else share(x or 0) for x in (it.before, it.after))
    return {
        "added": f"Added {it.subject}, at {after}",
        "removed": f"Removed {it.subject}, which was at {before}",
        "changed": f"Changed {it.subject}, from {before} to {after}",
        "unknown": f"Not compared: {it.subject}",
    }[it.change]
