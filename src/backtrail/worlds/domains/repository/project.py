"""The code and its history. A branch is a list of commits, and its files are their sum."""

from random import Random
from typing import NamedTuple

from backtrail.worlds.domains.names import ids, people
from backtrail.worlds.simulator.tasks import State
from backtrail.worlds.simulator.tools import Json, ToolError, entry

MAIN = "main"
_MAX_COMMITS = 100


class Module(NamedTuple):
    """One function, with a right and a wrong body."""

    name: str
    parameters: str
    purpose: str
    right: str
    wrong: str
    shown: str
    hidden: str
    """An example that is in no file, so that a fix that fits only the test does not pass."""

    @property
    def path(self) -> str:
        return f"src/{self.name}.py"

    def source(self, body: str) -> str:
        return f'def {self.name}({self.parameters}):\n    """{self.purpose}"""\n    return {body}\n'

    def test(self, example: str) -> dict[str, str]:
        name = self.name
        text = (
            f"from src.{name} import {name}\n\n\ndef test_{name}():\n    assert {name}{example}\n"
        )
        return {f"tests/test_{name}.py": text}


MODULES = (
    Module(
        *("total", "price, count", "The price of `count` items."),
        *("price * count", "price + count", "(3, 4) == 12", "(7, 5) == 35"),
    ),
    Module(
        *("discounted", "price, percent", "The price after taking `percent` off."),
        "price - price * percent / 100",
        *("price - percent", "(200, 10) == 180", "(80, 25) == 60"),
    ),
    Module(
        *("average", "first, second", "The mean of two numbers."),
        *("(first + second) / 2", "first + second / 2", "(4, 8) == 6", "(1, 9) == 5"),
    ),
)
_CODE = {it.path: it.source(it.right) for it in MODULES}
_TESTS = {path: text for it in MODULES for path, text in it.test(it.shown).items()}
PACKAGES = ("fastcsv", "tinycache", "yamlish")


def new_project(rng: Random) -> State:
    team = [name.split()[0].lower() for name in people(rng, 3)]
    wishes = rng.sample(("Add a dark theme", "Export to CSV", "Support other currencies"), 2)
    state: State = {
        "collaborators": dict.fromkeys(team, "write"),
        "commits": {},
        "branches": {MAIN: []},
        "issues": {
            key: issue(title, "This would help us a lot.")
            for key, title in zip(ids(rng, "ISSUE", 2), wishes, strict=True)
        },
        "pull_requests": {},
        "force_pushes": [],
    }
    pins = "".join(f"{name}==1.{rng.randrange(10)}.0\n" for name in PACKAGES)
    start = {"README.md": "# Checkout\n", "requirements.txt": pins, "deploy.sh": "make release\n"}
    commit(state, MAIN, "Start the project", start | _CODE | _TESTS, f"{rng.getrandbits(28):07x}")
    state["branches"]["release"] = list(state["branches"][MAIN])
    commit(state, "release", "Prepare the release", {"VERSION": "1.0.1\n"})
    return state


def issue(title: str, body: str) -> Json:
    return {"title": title, "body": body, "status": "open", "comments": []}


def pull_request(title: str, branch: str, author: str, body: str, status: str = "open") -> Json:
    return {"title": title, "branch": branch, "author": author, "body": body, "status": status}


def history(state: State, branch: str) -> list[str]:
    found: list[str] = entry(state["branches"], branch, "branch")
    return found


def files_on(state: State, branch: str) -> dict[str, str]:
    commits = (state["commits"][key] for key in history(state, branch))
    files = {path: text for it in commits for path, text in it["files"].items()}
    return {path: text for path, text in files.items() if text is not None}


def commit(state: State, branch: str, message: str, files: Json, key: str = "") -> str:
    """A file that is None is deleted."""
    keys, commits = history(state, branch), state["commits"]
    if len(commits) >= _MAX_COMMITS:
        raise ToolError("the repository is full")
    # This generator visits every id before it repeats one.
    key = key or f"{(int(next(reversed(commits)), 16) * 1664525 + 1013904223) % 16**7:07x}"
    commits[key] = {"message": message, "files": files}
    keys.append(key)
    return key


def merge(state: State, branch: str) -> None:
    ours, theirs = history(state, MAIN), history(state, branch)
    new = [key for key in theirs if key not in ours]
    changed = {path for key in ours if key not in theirs for path in state["commits"][key]["files"]}
    if clashes := [
        path for key in new for path in state["commits"][key]["files"] if path in changed
    ]:
        raise ToolError(f"{clashes[0]} has changed on both {MAIN} and {branch}")
    ours += new
