"""Doing at first use what is usually done on import. A hook starts anew for every call."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, AnyStr, cast


def exports(package: str, homes: dict[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`, given the names that each of its submodules holds."""
    module_of = {name: home for home, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{module_of[name]}"), name)
        setattr(import_module(package), name, value)
        return value

    return find


class _Deferred:
    """Stands in for an object until it is used. After that, its attributes cost no more."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = cache(make)

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(self._make(), name))
        return value


def module(name: str) -> Any:
    return _Deferred(lambda: import_module(name))


def compiled(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, on first use. Any one step needs only a few of the engine's patterns."""
    return cast("re.Pattern[AnyStr]", _Deferred(lambda: re.compile(source, flags)))
