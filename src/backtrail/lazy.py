"""Packages that import their parts on first use. A hook starts anew for every call of an agent."""

from collections.abc import Callable
from importlib import import_module


def exports(package: str, homes: dict[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`, given the names that each of its submodules holds."""
    module_of = {name: module for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{module_of[name]}"), name)
        setattr(import_module(package), name, value)
        return value

    return find
