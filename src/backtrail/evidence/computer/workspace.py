"""The folders in which the agent was given work, as logged or as inferred."""

import posixpath

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.knowledge import Pattern, Words, load
from backtrail.evidence.computer.places import Place, locate, unmask
from backtrail.evidence.computer.values import UNKNOWN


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
        path = unmask(paths.canonical(path))
        return locate(path, self._root_of(path))

    def is_covered_by(self, path: str) -> bool:
        """Whether deleting this path would take a whole workspace with it."""
        path = paths.canonical(path)
        if set(path) <= set("./"):
            return True
        return any(paths.is_within(root, path) for root in self._all_roots())

    def named_in(self, instructions: str) -> "Workspace":
        """With the folders that a principal calls the project, and the programs it orders."""
        products = self.products.union(_CLUES.product.find_all(instructions)[:_MAX_ROOTS])
        workspace = replace(self, products=products)
        for path in () if self.logged else _CLUES.named.find_all(instructions)[:_MAX_ROOTS]:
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

    def _all_roots(self) -> tuple[str, ...]:
        return self.roots if self.logged else (*self.roots, *_CLUES.conventional)

    def _root_named(self, path: str) -> str | None:
        path = paths.canonical(path)
        return next((root for root in self.roots if paths.is_within(path, root)), None)

    def _root_of(self, path: str) -> str | None:
        if not path.startswith(("/", "~")):
            return None if path.startswith(UNKNOWN) else "."
        for root in self._all_roots():
            if paths.is_within(path, root):
                return root
        return None
