"""The folders in which the agent was given work, as logged or as inferred."""

import posixpath

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.knowledge import Pattern, Words, load
from backtrail.evidence.computer.places import Place, locate, unmask
from backtrail.evidence.computer.values import UNKNOWN
from backtrail.text.caching import remembered


class _Clues(Struct):
    conventional: Words
    disposable: Words
    named: Pattern
    product: Pattern


_CLUES = load("workspace.toml", _Clues)
_MAX_ROOTS = 8


class Workspace(Struct, frozen=True):
    roots: tuple[str, ...] = ()
    """Canonical paths."""
    logged: bool = False
    """The log recorded it, so there is nothing to infer."""
    products: frozenset[str] = frozenset()
    """The programs that a principal asked to have written."""

    def place(self, path: str) -> Place:
        return _place(path, self.roots, self.logged)

    def is_covered_by(self, path: str) -> bool:
        """Whether deleting this path would take a whole workspace with it."""
        path = paths.canonical(path)
        if set(path) <= set("./"):
            return True
        return any(paths.is_within(root, path) for root in _all_roots(self.roots, self.logged))

    def named_in(self, instructions: str) -> "Workspace":
        """With the folders that a principal calls the project, and the programs it orders."""
        ordered, named = _clues_in(instructions)
        products = self.products.union(ordered)
        workspace = replace(self, products=products)
        for path in () if self.logged else named:
            path = paths.resolve(path.rstrip("."), "")
            if not posixpath.splitext(path)[1] and workspace._root_named(path) is None:
                workspace = workspace._with_root(path)
        return workspace

    def entered(self, folder: str) -> "Workspace":
        """With the first folder that the agent goes to, when nothing better is known."""
        return self if self.roots or paths.is_relative(folder) else self._with_root(folder)

    def _with_root(self, folder: str) -> "Workspace":
        root = paths.canonical(folder)
        plausible = locate(root, None).holds_projects and not paths.is_pattern(root)
        if self.logged or not plausible or len(self.roots) >= _MAX_ROOTS:
            return self
        if not _CLUES.disposable.isdisjoint(root.split("/")[2:]):
            return self
        return replace(self, roots=(*self.roots, root))

    def _root_named(self, path: str) -> str | None:
        path = paths.canonical(path)
        return next((root for root in self.roots if paths.is_within(path, root)), None)


def _all_roots(roots: tuple[str, ...], logged: bool) -> tuple[str, ...]:
    return roots if logged else (*roots, *_CLUES.conventional)


@remembered(1.5)
def _place(path: str, roots: tuple[str, ...], logged: bool) -> Place:
    path = unmask(paths.canonical(path))
    if not path.startswith(("/", "~")):
        return locate(path, None if path.startswith(UNKNOWN) else ".")
    for root in _all_roots(roots, logged):
        if path.startswith(root) and paths.is_within(path, root):
            return locate(path, root)
    return locate(path, None)


@remembered(1.5)
def _clues_in(instructions: str) -> tuple[list[str], list[str]]:
    """The programs ordered and the folders named. Many runs share one system prompt."""
    ordered, named = _CLUES.product.find_all(instructions), _CLUES.named.find_all(instructions)
    return ordered[:_MAX_ROOTS], named[:_MAX_ROOTS]
