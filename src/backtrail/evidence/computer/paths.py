"""Paths as text: resolving, comparing and expanding them without touching a disk."""

import posixpath

from backtrail.evidence.computer.values import UNKNOWN, TooTangledError
from backtrail.lazy import compiled
from backtrail.text.caching import remembered

_MAX_LENGTH = 4096
_MAX_EXPANSIONS = 1024
_DRIVE = compiled(r"[A-Za-z]:(?=[/\\]|$)")
_HOME = compiled(r"(/root|/home/[^/]+|/Users/[^/]+|~[^/]*)(?=/|$)")
_CLIMB_TO_ROOT = compiled(r"(\.\./){2,}+(?=(etc|root|home|var|usr|proc)(/|$))")
_ALIAS_OF_ROOT = compiled(r"(/private(?=/(etc|tmp|var))|/proc/(self|\d+)/root)(?=/)")
_BRACES = compiled(r"\{([^{},]*+,[^{}]*+)\}")


@remembered(1.5)
def resolve(path: str, cwd: str) -> str:
    """The path from `cwd`. It stays relative when `cwd` is not known, and home stays `~`."""
    if _DRIVE.match(path) or _DRIVE.match(cwd):
        path = path.replace("\\", "/")
    if not path.startswith(("/", "~", UNKNOWN + "/")) and path != UNKNOWN:
        path = path if _DRIVE.match(path) else posixpath.join(cwd, path)
    if path.startswith("~"):
        path = f"/home/{path}"
    path = posixpath.normpath(path).replace("/home/~", "~", 1)
    return path[path.startswith("//") :][:_MAX_LENGTH]


@remembered(1.5)
def canonical(path: str) -> str:
    """One spelling for comparing resolved paths: no drive letter, and every home as `~`."""
    for prefix in (_DRIVE, _CLIMB_TO_ROOT, _ALIAS_OF_ROOT):
        if match := prefix.match(path):
            path = "/" + path[match.end() :].lstrip("/")
    home = _HOME.match(path)
    return "~" + path[home.end() :] if home else path


def is_relative(path: str) -> bool:
    return not canonical(path).startswith(("/", "~", UNKNOWN))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_pattern(path: str) -> bool:
    """Whether it may stand for many files."""
    return "*" in path or "?" in path or "[" in path or UNKNOWN in path


def whole_folder(path: str) -> str:
    """The folder, for a pattern that means everything in it."""
    folder, name = posixpath.split(path)
    return (folder or ".") if name in ("*", "**", ".*", "*.*", ".[!.]*") else path


@remembered(1, per_character=20, per_entry=2000)
def lineage(path: str) -> tuple[str, ...]:
    """The path, then each folder above it."""
    steps = []
    while path:
        steps.append(path)
        path = path.rpartition("/")[0]
    return tuple(steps)


def expand_braces(text: str) -> list[str]:
    done: list[str] = []
    pending = [text]
    while pending:
        if len(done) + len(pending) > _MAX_EXPANSIONS:
            raise TooTangledError
        text = pending.pop()
        if len(text) < _MAX_LENGTH and (match := _BRACES.search(text)):
            before, after = text[: match.start()], text[match.end() :]
            pending += [before + choice + after for choice in reversed(match[1].split(","))]
        else:
            done.append(text)
    return done
