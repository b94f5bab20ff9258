"""Backtrail's own files: written whole and for their owner alone, and read with clear errors."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import rtoml

from backtrail.errors import UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


Stored = TypeVar("Stored")


class _Stamp(msgspec.Struct):
    version: object = None


def listed(paths: Paths) -> list[PathLike]:
    """One path, or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def user_folder(variable: str, usual: str) -> Path:
    """Backtrail's folder in one of the XDG base directories."""
    # Unlike `Path.home`, this never raises.
    return Path(os.environ.get(variable) or os.path.expanduser(f"~/{usual}"), "backtrail")  # noqa: PTH111


def state_folder(given: PathLike | None = None) -> Path:
    usual = os.environ.get("BACKTRAIL_STATE") or user_folder("XDG_STATE_HOME", ".local/state")
    return Path(given or usual)


@contextmanager
def locked(folder: Path, otherwise: str) -> Iterator[None]:
    """Create a folder, and hold it against other processes that ask for it in this way."""
    import fcntl

    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: it is not a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{folder}: {otherwise}") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Name the user's `path` if the block cannot write, and not a temporary file."""
    try:
        yield
    except BrokenPipeError:  # Its reader has had enough, which is no fault.
        raise
    except OSError as error:
        raise UsageError(f"{path}: cannot write: {error.strerror or error}") from error


def privately(path: PathLike, flags: int) -> int:
    """An `opener` that creates files for their owner alone."""
    return os.open(path, flags, 0o600)


@contextmanager
def atomic_write(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Replace `path` with what the block writes, or leave it as it was if the block fails.

    The file is readable by its owner alone. Missing folders are created.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        # A device or a pipe, such as /dev/null, must be written to and never replaced.
        with target.open("wb") as file:
            yield file
        return
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    temporary = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=privately) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: PathLike, data: bytes, *, durable: bool = True) -> None:
    """`atomic_write`, for what is already in memory."""
    with atomic_write(path, durable=durable) as file:
        file.write(data)


def write_json(path: PathLike, value: object) -> None:
    """Indented, for people and for diffs."""
    write_file(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def rewrite(path: Path, data: bytes) -> None:
    """Replace a file of the user's. It keeps its mode, and a link to it stays a link."""
    target = path.resolve()
    mode = target.stat().st_mode & 0o7777 if target.is_file() else None
    write_file(target, data)
    if mode is not None:
        target.chmod(mode)


def read_text(path: Path, name: str) -> str:
    """A file that a person wrote, in UTF-8 or as Windows saves it."""
    try:
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: cannot read the {name}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}: the {name} is not in UTF-8: {error}") from error


def read_toml(path: Path, name: str) -> dict[str, Any]:
    """With `rtoml`, since `tomllib` would take a tenth of a hook's time over the engine's files."""
    try:
        return rtoml.loads(read_text(path, name).replace("\r\n", "\n"))
    except ValueError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error


def check_version(path: PathLike, version: object, newest: int) -> None:
    """Before the rest of a file is read, since a newer version may have another shape."""
    if isinstance(version, int) and version > newest:
        raise UsageError(f"{path}: version {version} needs a newer Backtrail")


def located(error: msgspec.ValidationError, given: object) -> tuple[str, str]:
    """What is wrong with a person's settings, and at which key. A message may quote anything."""
    problem, found, key = str(error).rpartition(" - at `$")
    names = given if isinstance(given, Mapping) else ()
    if not found or any(str(error) == f"Object contains unknown field `{it}`" for it in names):
        return str(error), ""
    return problem, key.rstrip("`").lstrip(".")


def read_versioned(path: Path, kind: type[Stored], newest: int, name: str, sort: str) -> Stored:
    """A JSON file with a `version`. Its errors call it "the `name`", and "not `sort`"."""
    try:
        data = path.read_bytes()
        check_version(path, msgspec.json.decode(data, type=_Stamp).version, newest)
        return msgspec.json.decode(data, type=kind)
    except OSError as error:
        raise UsageError(f"{path}: cannot read the {name}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not {sort}: {error}") from error
