"""Loading and running the Python that a user names: a domain, an agent or a scoring function."""

import asyncio
import runpy
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from inspect import iscoroutine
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


class Awaiter:
    """Gives what a function returned, whether or not it is async."""

    def __init__(self) -> None:
        # One loop for all calls, since an async client is tied to the first that it meets.
        self._runner = asyncio.Runner()
        self._thread = ThreadPoolExecutor(1)  # The caller may be inside a loop of its own.

    def result(self, returned: Any) -> Any:
        if not iscoroutine(returned):
            return returned
        return self._thread.submit(self._runner.run, returned).result()

    def close(self) -> None:
        self._thread.submit(self._runner.close)
        self._thread.shutdown(wait=False)
