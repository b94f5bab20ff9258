"""The optional parts, and the command that installs each for this user.

Backtrail is not on a package index, so a command that gave its name alone could fetch a stranger's
package. Each names the Python that is running, and this copy's source or the extra's packages.
"""

import json
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from backtrail.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from packaging.requirements import Requirement


class Extra(NamedTuple):
    use: str
    modules: str


EXTRAS = {
    "chat": Extra("chat models as judges and agents", "openai"),
    "serve": Extra("the guard over HTTP", "fastapi httpx prometheus_client uvicorn"),
    "mcp": Extra("agents that connect over MCP", "mcp"),
    "ray": Extra("scans and worlds on many machines", "ray"),
    "rl": Extra("Gymnasium and PettingZoo environments", "gymnasium pettingzoo"),
    "models": Extra("local language models", "sklearn torch transformers"),
    "train": Extra(
        "training judges and agents", "accelerate datasets peft scipy torch transformers trl"
    ),
    "circuits": Extra("looking inside a model", "lancedb nnsight sparsify torch transformers"),
}


def is_installed(extra: str) -> bool:
    """It imports nothing."""
    return all(map(find_spec, EXTRAS[extra].modules.split()))


def require(extra: str, purpose: str) -> None:
    """Call this before importing any of an extra's packages."""
    if not is_installed(extra):
        raise missing(extra, purpose)


def missing(extra: str, purpose: str) -> UsageError:
    return UsageError(f"{purpose} needs the {extra} extra: {install_command(extra)}")


def install_command(extra: str) -> str:
    return pip_install(*_from_its_source(extra) or map(_plain, requirements(extra)))


def pip_install(*arguments: str) -> str:
    """For the Python that is running, which need not be the one on the user's `PATH`."""
    python = _quoted(sys.executable)
    # The environments that uv makes have no pip.
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return " ".join([installer, *map(_quoted, arguments)])


def requirements(extra: str = "") -> "list[Requirement]":
    """What an extra adds. Without one, what Backtrail itself needs."""
    from packaging.requirements import Requirement

    def is_for(it: Requirement, name: str) -> bool:
        return not it.marker or it.marker.evaluate({"extra": name})

    own = distribution()
    every = map(Requirement, (own and own.requires) or ())
    return [it for it in every if is_for(it, extra) and not (extra and is_for(it, ""))]


def distribution() -> "Distribution | None":
    """There is none if Backtrail runs from a clone that was never installed."""
    from importlib import metadata

    try:
        return metadata.distribution("backtrail")
    except metadata.PackageNotFoundError:
        return None


def _from_its_source(extra: str) -> list[str]:
    """A clone or a wheel that is still on disk. Otherwise, the extra's own packages are named."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    if not (own := distribution()):
        return [f"{Path(__file__).parents[2]}[{extra}]"]
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    path = Path(url2pathname(url.path))
    # A remote address is recorded without its password, and older pips refuse a git+file address
    # that has an extra.
    if {"subdirectory", "vcs_info"} & set(origin) or url.scheme != "file" or not path.exists():
        return []
    return ["-e"] * origin.get("dir_info", {}).get("editable", False) + [f"{path}[{extra}]"]


def _plain(requirement: "Requirement") -> str:
    return f"{requirement.name}{requirement.specifier}"


def _quoted(word: str) -> str:
    """In double quotes where they will do, since those work in the shells of Windows too."""
    if re.fullmatch(r"[\w./:-]+", word):
        return word
    return shlex.quote(word) if re.search(r'["$`!]', word) else f'"{word}"'
