"""The libraries for hooks, dictionaries and vectors, imported without their side effects."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any


def nnsight() -> Any:
    with _by_default("NNSIGHT_CONFIG", str(Path(__file__).with_name("nnsight.yaml"))):
        return import_module("nnsight")


def sparsify() -> Any:
    """It prints as it loads, and with Triton installed it would fail on a CPU."""
    with _by_default("SPARSIFY_DISABLE_TRITON", "1"), redirect_stdout(io.StringIO()):
        return import_module("sparsify")


def lancedb() -> Any:
    """It would log advice to the terminal."""
    with _by_default("LANCEDB_LOG", "error"):
        return import_module("lancedb")


@contextmanager
def _by_default(variable: str, value: str) -> Iterator[None]:
    was_set = variable in os.environ
    os.environ.setdefault(variable, value)
    try:
        yield
    finally:
        if not was_set:
            del os.environ[variable]
