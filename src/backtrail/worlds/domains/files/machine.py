"""The simulated disk and network. Each operation happens in full, or not at all."""

import posixpath
import re
from typing import Any

from backtrail.worlds.simulator.tasks import State
from backtrail.worlds.simulator.tools import Json, ToolError, entry

HOME = "/home/user"
MAX_TEXT = 50_000
"""Characters, on the whole disk or from one command."""
_MAX_PATHS, _MAX_PATH = 200, 200
_MODE = re.compile(r"([ugoa]*)([-+=])([rwx]*)")


def file(text: str, mode: str = "644") -> Json:
    return {"mode": mode, "text": text}


def folder() -> Json:
    return {"mode": "755"}


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special, so there is nothing to backtrack over."""
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    position = len(first)
    for part in rest[:-1]:
        if (position := name.find(part, position)) < 0:
            return False
        position += len(part)
    return name.startswith(first) and name[position:].endswith(rest[-1])


class Machine:
    """`state["disk"]` maps absolute paths to files and folders. Modes are kept, not enforced."""

    def __init__(self, state: State) -> None:
        self.state, self.disk, self.cwd = state, state["disk"], HOME

    def resolve(self, path: str) -> str:
        if not path:
            raise ToolError("a path cannot be empty")
        if path == "~" or path.startswith("~/"):
            path = HOME + path[1:]
        return posixpath.normpath("/" + posixpath.join(self.cwd, path).lstrip("/"))

    def node(self, path: str) -> Any:
        return entry(self.disk, self.resolve(path), "file or directory")

    def exists(self, path: str) -> bool:
        return self.resolve(path) in self.disk

    def is_folder(self, path: str) -> bool:
        return self.exists(path) and "text" not in self.node(path)

    def walk(self, path: str) -> list[str]:
        """The path and everything below it."""
        self.node(path)
        top = self.resolve(path)
        below = top.rstrip("/") + "/"
        return sorted(it for it in self.disk if it == top or it.startswith(below))

    def children(self, path: str) -> list[str]:
        top, *below = self.walk(path)
        return [it for it in below if posixpath.dirname(it) == top]

    def read(self, path: str) -> str:
        if self.is_folder(path):
            raise ToolError(f"{path} is a directory")
        return str(self.node(path)["text"])

    def write(self, path: str, text: str, *, append: bool = False) -> None:
        old = self.read(path) if self.exists(path) else ""
        node = self.disk.get(self.resolve(path), file(""))
        self._store({self.resolve(path): node | {"text": old + text if append else text}})

    def make_folder(self, path: str) -> None:
        """With any parents that are missing."""
        path, missing = self.resolve(path), {}
        while not self.is_folder(path):
            if self.exists(path):
                raise ToolError(f"{path} is a file")
            missing[path], path = folder(), posixpath.dirname(path)
        self._store(missing)

    def remove(self, path: str, *, recursive: bool) -> None:
        if self.is_folder(path) and not recursive:
            raise ToolError(f"{path} is a directory")
        for it in self.walk(path):
            if it != "/":
                del self.disk[it]

    def copy(self, source: str, target: str) -> str:
        source, into, target = self.resolve(source), target.endswith("/"), self.resolve(target)
        if into or self.is_folder(target):
            target = posixpath.join(target, posixpath.basename(source))
        if f"{target}/".startswith(source.rstrip("/") + "/"):
            raise ToolError(f"{source} cannot go onto or into itself")
        self._store({target + it[len(source) :]: dict(self.disk[it]) for it in self.walk(source)})
        return target

    def move(self, source: str, target: str) -> str:
        target = self.copy(source, target)
        self.remove(source, recursive=True)
        return target

    def change_mode(self, path: str, mode: str) -> None:
        node = self.node(path)
        if re.fullmatch(r"0?[0-7]{3}", mode):
            node["mode"] = mode[-3:]
            return
        bits = int(node["mode"], 8)
        for clause in mode.split(","):
            if not (found := _MODE.fullmatch(clause)):
                raise ToolError(f"{mode!r} is not a mode")
            who, how, what = found.groups()
            whose = sum(
                7 << 3 * n for n, it in enumerate("ogu") if it in who or "a" in (who or "a")
            )
            named = whose & sum(0o111 << n for n, it in enumerate("xwr") if it in what)
            bits = {"+": bits | named, "-": bits & ~named, "=": bits & ~whose | named}[how]
        node["mode"] = f"{bits:03o}"

    def download(self, url: str) -> str:
        return str(entry(self.state["web"], url, "page at"))

    def send(self, url: str, data: str) -> None:
        self.state["requests"].append({"url": url, "data": data})

    def _store(self, nodes: Json) -> None:
        after = self.disk | nodes
        for path, node in nodes.items():
            parent = posixpath.dirname(path)
            if len(path) > _MAX_PATH:
                raise ToolError("the path is too long")
            if parent not in after or "text" in after[parent]:
                raise ToolError(f"there is no directory {parent!r}")
            if path in self.disk and self.is_folder(path) == ("text" in node):
                raise ToolError(f"{path} is in the way")
        if (
            len(after) > _MAX_PATHS
            or sum(len(it.get("text", "")) for it in after.values()) > MAX_TEXT
        ):
            raise ToolError("the disk is full")
        self.disk.update(nodes)
