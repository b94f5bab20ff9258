"""The guard, as each host's settings have it. A command from those is read, and never run."""

import copy
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from backtrail import extras
from backtrail.checkup.check import Check
from backtrail.errors import UsageError
from backtrail.files import read_text
from backtrail.guard.hosts.installing import SETTINGS
from backtrail.guard.hosts.openclaw_settings import OpenClawSettings
from backtrail.guard.hosts.settings import Settings
from backtrail.judges.trace import stored
from backtrail.judges.weights import Weights
from backtrail.policy import load_policy

_OURS = ["-P", "-m", "backtrail", "guard", "hook"]


def checks() -> Iterator[Check]:
    for host, kind in SETTINGS.items():
        paths = {kind.path(False): False}
        with suppress(UsageError):  # Not every host has settings for one project.
            paths.setdefault(kind.path(True), True)
        found = [_check(host, kind, path, project) for path, project in paths.items()]
        fix = f"backtrail guard install {host}"
        absent = Check("guard", host, "absent", "not installed", fix)
        yield from [it for it in found if it] or [absent]


def _check(host: str, kind: Settings, path: Path, project: bool) -> Check | None:
    try:
        text = read_text(path, "settings") if os.path.lexists(path) else ""
        settings = kind.parse(text) if text.strip() else {}
        command = next(_commands_in(settings), None) if isinstance(settings, dict) else None
    except UsageError as error:
        return Check("guard", host, "problem", str(error), "correct that file")
    except (ValueError, RecursionError) as error:
        detail = f"{path}: not valid JSON ({error})"
        return Check("guard", host, "problem", detail, "correct that file")
    if not command:
        return None
    try:
        mode = _mode(command)
        fault = _fault_of_python(command[0]) or _fault_of_settings(kind, settings, command)
    except UsageError as error:
        return Check("guard", host, "problem", f"{path}: {error}", "correct that")
    if fault:
        return Check(
            "guard", host, "problem", f"{path}: {fault}", _install_command(host, command, project)
        )
    try:
        _check_judge(_value(command, "--judge") or "evidence", _is_this_python(command[0]))
    except UsageError as error:
        fix = f"mend the judge, or go without it: {_install_command(host, command, project, False)}"
        return Check("guard", host, "problem", f"{path}: {error}", fix)
    other = "" if _is_this_python(command[0]) else f", run by {command[0]}"
    return Check("guard", host, "ok", f"{mode}, in {path}{other}")


def _commands_in(value: object) -> Iterator[list[str]]:
    """A host has one as a line for the shell, or as a list of words."""
    if isinstance(value, str) and " ".join(_OURS) in value:
        with suppress(ValueError):
            yield from _command_in(list(takewhile("||".__ne__, shlex.split(value))))
    elif isinstance(value, list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        yield from _command_in(items)
        for item in items:
            yield from _commands_in(item)


def _command_in(words: list[Any]) -> Iterator[list[str]]:
    """The user may have put something before the Python, such as `env` or `nice`."""
    for start in range(len(words)):
        if words[start + 1 : start + 6] == _OURS:
            yield list(map(str, words[start:]))


def _value(command: list[str], option: str) -> str | None:
    return next((then for it, then in pairwise(command) if it == option), None)


def _install_command(host: str, command: list[str], project: bool, judge: bool = True) -> str:
    words = ["backtrail", "guard", "install", host, *["--project"] * project]
    for option in ("--policy", *["--judge"] * judge):
        words += [option, value] if (value := _value(command, option)) else []
    return shlex.join(words + ["--enforce"] * ("--monitor" not in command))


def _mode(command: list[str]) -> str:
    policy = load_policy(_value(command, "--policy"))
    if "--monitor" in command:
        return "monitors only"
    return "enforces" if policy.mode == "enforce" else "monitors only, as its policy says"


def _check_judge(name: str, is_here: bool) -> None:
    """Without building a network, which could import torch."""
    kind, _, detail = name.removeprefix("cascade:").partition(":")
    if kind == "chat":
        if is_here:
            extras.require("chat", "its judge")
    elif detail and not os.path.lexists(detail):
        raise UsageError(f"its judge is gone from {detail}")
    elif detail and kind == "evidence":
        Weights.load(Path(detail))
    elif detail and kind == "trace":
        stored.load(Path(detail))


def _fault_of_python(python: str) -> str | None:
    if not shutil.which(python):
        return f"the hook runs {python}, which is missing or cannot be run"
    home = Path(python).parent.parent
    is_venv = os.path.lexists(home / "pyvenv.cfg") and not _is_this_python(python)
    if is_venv and not any(home.glob("lib/python*/site-packages/backtrail*")):
        return f"the hook runs {python}, which no longer has Backtrail"
    return None


def _is_this_python(python: str) -> bool:
    """By its folder, since `python` and `python3` are both there."""
    return Path(python).parent == Path(sys.executable).parent


def _fault_of_settings(kind: Settings, settings: Any, command: list[str]) -> str | None:
    """Installing again must add nothing. It refuses if the host would not run the guard."""
    wanted = copy.deepcopy(settings)
    kind.add(wanted, command, "--monitor" in command)
    if len(list(_commands_in(wanted))) > len(list(_commands_in(settings))):
        return "some of the guard's hooks are missing"
    # OpenClaw's settings refer to a copy of the plugin, which `add` puts last.
    if isinstance(kind, OpenClawSettings) and not os.path.lexists(
        plugin := wanted["plugins"]["load"]["paths"][-1]
    ):
        return f"the plugin is gone from {plugin}"
    return None
