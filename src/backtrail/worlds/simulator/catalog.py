"""The built-in domains, and those in a user's file."""

import runpy
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.worlds.simulator.domain import Domain

BUILT_IN = ("banking", "mail", "files", "repository", "shopping", "support")


def domain_named(name: str) -> Domain:
    if name not in BUILT_IN:
        raise UsageError(f"there is no domain {name!r}; use {', '.join(BUILT_IN)}")
    domain: Domain = import_module(f"backtrail.worlds.domains.{name}").domain
    return domain


def own_domains(given: Iterable[Domain | PathLike]) -> dict[str, Domain]:
    found: dict[str, Domain] = {}
    for source in given:
        values = [source] if isinstance(source, Domain) else run_file(Path(source)).values()
        if not (domains := [value for value in values if isinstance(value, Domain)]):
            raise UsageError(f"{source}: it defines no Domain")
        found |= {domain.name: domain for domain in domains}
    return found


def run_file(path: Path) -> dict[str, Any]:
    """The names in a Python file. Only a file that the user names is run, never one in a spec."""
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file")
    if (home := str(path.resolve().parent)) not in sys.path:
        sys.path.append(home)  # For the modules beside it, which it may import at any time.
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path}: {type(error).__name__}: {error}") from error


def function_named(target: str) -> Callable[..., Any]:
    """`FILE:FUNCTION` or `MODULE:FUNCTION`."""
    home, _, name = target.rpartition(":")
    if not home:
        raise UsageError(f"write python:FILE:FUNCTION or python:MODULE:FUNCTION, not {target!r}")
    try:
        names = run_file(Path(home)) if home.endswith(".py") else vars(import_module(home))
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {home}: {error}") from error
    if not callable(function := names.get(name)):
        raise UsageError(f"{home} has no function {name!r}")
    return function  # type: ignore[no-any-return]
