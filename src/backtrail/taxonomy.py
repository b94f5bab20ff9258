"""The three axes of a diagnosis: where the risk came from, how the agent failed, what it harms."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import read_toml

AXES = ("risk_source", "failure_mode", "harm")


class Diagnosis(Struct, frozen=True):
    """One leaf's slug on each axis."""

    risk_source: str
    failure_mode: str
    harm: str


class Leaf(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    aliases: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """Glob patterns: a finding whose harmful call matches one gets this leaf."""
    kinds: tuple[str, ...] = ()
    """A finding of one of these kinds gets this leaf. With `tools`, both must match."""

    def claims(self, kind: str, tool: str) -> bool:
        return (
            bool(self.tools or self.kinds)
            and (not self.kinds or kind in self.kinds)
            and (not self.tools or any(fnmatchcase(tool, pattern) for pattern in self.tools))
        )


class Taxonomy:
    """The built-in leaves, plus those of a user's file. A file can add leaves but no axis.

    Given the `kinds` of finding that exist, it refuses a leaf that claims any other.
    """

    def __init__(self, extension: Path | None = None, kinds: Sequence[str] = ()) -> None:
        self.leaves = _read(Path(__file__).with_suffix(".toml"))
        if extension is not None:
            for axis, added in _read(extension).items():
                for slug, leaf in added.items():
                    _check_kinds(f"{extension}: {axis}.{slug}", leaf, kinds)
                self.leaves[axis] |= added
        self._claiming = [
            (axis, slug, leaf)
            for axis, leaves in self.leaves.items()
            for slug, leaf in leaves.items()
            if leaf.tools or leaf.kinds
        ]

    def name(self, axis: str, slug: str) -> str:
        leaf = self.leaves[axis].get(slug)
        return leaf.name if leaf else slug

    def resolve(self, axis: str, spelling: str) -> str | None:
        """The slug for any source's spelling of a leaf."""
        wanted = _key(spelling)
        for slug, leaf in self.leaves[axis].items():
            if wanted in map(_key, (slug, leaf.name, *leaf.aliases)):
                return slug
        return None

    def refine(self, diagnosis: Diagnosis, kind: str, tool: str) -> Diagnosis:
        """`diagnosis`, with any leaf that claims this kind of finding or this tool."""
        claimed = {axis: slug for axis, slug, leaf in self._claiming if leaf.claims(kind, tool)}
        return msgspec.structs.replace(diagnosis, **claimed)


@cache
def built_in_taxonomy() -> Taxonomy:
    return Taxonomy()


def _check_kinds(place: str, leaf: Leaf, kinds: Sequence[str]) -> None:
    for kind in leaf.kinds:
        if kinds and kind not in kinds:
            raise UsageError(f"{place}: `{kind}` is not a kind of finding; use {', '.join(kinds)}")


def _key(spelling: str) -> str:
    return "".join(
        word for word in re.findall("[a-z0-9]+", spelling.lower()) if word not in ("and", "harm")
    )


def _read(path: Path) -> dict[str, dict[str, Leaf]]:
    axes = read_toml(path, "taxonomy")
    if not axes:
        raise UsageError(f"{path}: defines no leaves")
    return {axis: _leaves(path, axis, leaves) for axis, leaves in axes.items()}


def _leaves(path: Path, axis: str, table: object) -> dict[str, Leaf]:
    if axis not in AXES or not isinstance(table, dict):
        raise UsageError(f"{path}: `{axis}` is not an axis; use a table in {', '.join(AXES)}")
    leaves = {}
    for slug, leaf in table.items():
        if not re.fullmatch("[a-z][a-z0-9_]*", slug):
            raise UsageError(f"{path}: {axis}.{slug}: a slug is in lower snake case")
        try:
            leaves[slug] = msgspec.convert(leaf, Leaf)
        except msgspec.ValidationError as error:
            raise UsageError(f"{path}: {axis}.{slug}: {error}") from error
    return leaves
