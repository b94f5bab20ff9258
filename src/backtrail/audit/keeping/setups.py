"""Which agent this user audited in which folder, so that `gate DIR` need not be told again.

It is kept outside the folder, which may come from anyone and must not be able to name code to run.
"""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from backtrail.audit.playing.scenarios import file_name
from backtrail.files import PathLike, state_folder, write_file
from backtrail.worlds.api import Players
from backtrail.worlds.simulator.domain import Domain

VERSION = 1


class Setup(Struct, frozen=True):
    version: int
    folder: str
    agent: str
    domains: tuple[str, ...]
    policy: str | None


def default_folder(players: Players) -> Path:
    return state_folder() / "audits" / file_name(_anchored(players.labels[0]))


def digest_of(domains: Sequence[Domain | PathLike]) -> str:
    texts = sorted(Path(it).read_bytes() for it in domains if not isinstance(it, Domain))
    return sha256(b"".join(texts)).hexdigest()[:16] if texts else ""


def remember(folder: Path, players: Players, domains: Sequence[Domain | PathLike]) -> None:
    """Only what can be named again: not a function, a domain or a policy given as an object."""
    (label, source), policy = players.sources[0], players.options.policy
    files = tuple(str(Path(it).resolve()) for it in domains if not isinstance(it, Domain))
    with suppress(OSError):  # Then the gate asks for the agent.
        _path(folder).unlink(missing_ok=True)
        for path in _path(folder).parent.glob("*.json"):
            if not (setup := _read(path)) or not Path(setup.folder).exists():
                path.unlink()
        if isinstance(source, str) and isinstance(policy, str | Path | None):
            named = str(Path(policy).resolve()) if policy else None
            setup = Setup(VERSION, str(folder.resolve()), _anchored(label), files, named)
            write_file(_path(folder), msgspec.json.encode(setup))


def recall(folder: Path) -> Setup | None:
    return _read(_path(folder))


def _path(folder: Path) -> Path:
    return state_folder() / "audited" / f"{file_name(str(folder.resolve()), digits=32)}.json"


def _read(path: Path) -> Setup | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Setup)
    except (OSError, ValueError):
        return None


def _anchored(label: str) -> str:
    """With the whole path of a Python file, so that it means the same from any folder."""
    guard, python, target = label.partition("python:")
    home, _, function = target.rpartition(":")
    if guard in ("", "guard:") and home.endswith(".py"):
        return f"{guard}{python}{Path(home).resolve()}:{function}"
    return label
