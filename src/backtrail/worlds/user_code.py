"""Loading and running the Python that a user names: a domain, an agent or a scoring function."""

import runpy
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from backtrail.errors import UsageError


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
