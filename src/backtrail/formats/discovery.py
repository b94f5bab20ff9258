"""Finding the logs of the agents on this computer."""

import glob
import os
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from backtrail.files import read_toml
from backtrail.formats.walking import Input


class Location(NamedTuple):
    agent: str
    folder: Path
    files: list[Input]


class _Agent(Struct):
    name: str
    variable: str
    homes: list[str]
    files: list[str]
    user_variable: str = ""
    """Replaces the user's folder, in which `homes` are."""
    beside: list[str] = []
    """Files that it writes to its working directory."""


def local_logs() -> list[Location]:
    """Each agent's usual folder, whether or not it holds logs, and any other folder that does."""
    table = read_toml(Path(__file__).with_name("locations.toml"), "agents' locations")
    locations = []
    for agent in msgspec.convert(table["agent"], list[_Agent]):
        usual, *others = (_look(agent, home, agent.files) for home in _homes(agent))
        others.append(_look(agent, Path(), agent.beside))
        locations += [usual, *(other for other in others if other.files)]
    return locations


def _homes(agent: _Agent) -> list[Path]:
    # Unlike `Path.expanduser`, this never raises.
    if moved := os.environ.get(agent.variable):
        return [Path(os.path.expanduser(moved))]  # noqa: PTH111
    user = Path(os.path.expanduser(os.environ.get(agent.user_variable) or "~"))  # noqa: PTH111
    return [user / agent.homes[0], *_matches(user, agent.homes[1:])]


def _look(agent: _Agent, folder: Path, patterns: list[str]) -> Location:
    files = [Input(path, named=False) for path in _matches(folder, patterns)]
    if folder.is_absolute() and os.path.exists(folder) and not os.access(folder, os.R_OK):  # noqa: PTH110
        files.append(Input(folder, named=True, problem="permission denied"))
    return Location(agent.name, folder, files)


def _matches(folder: Path, patterns: list[str]) -> list[Path]:
    # Unlike `Path.glob`, this follows linked folders, to which people move large logs.
    names = (sorted(glob.glob(p, root_dir=folder, recursive=True)) for p in patterns)  # noqa: PTH207
    return [folder / name for group in names for name in group]
