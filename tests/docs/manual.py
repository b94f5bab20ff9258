"""The pages of the manual, and the examples and commands in them."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from backtrail.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
BACKTRAIL = typer.main.get_command(app)


def blocks_of(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def blocks(language):
    return [pytest.param(it, id=page.name) for page in PAGES for it in blocks_of(page, language)]


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def shell_lines(page):
    return [it for code in blocks_of(page, "sh") for it in code.replace("\\\n", "").splitlines()]


def arguments_of(line):
    """What a line of shell gives to `backtrail`, or None if it runs something else."""
    words = shlex.split(line, comments=True)
    return words[words.index("backtrail") + 1 :] if "backtrail" in words else None


def command_of(arguments):
    """The innermost command that they name, and the rest of them."""
    command, rest = BACKTRAIL, list(arguments)
    while rest and hasattr(command, "commands") and rest[0] in command.commands:
        command = command.commands[rest.pop(0)]
    return command, rest


def options_of(command):
    """Its own and its subcommands', without their former names."""
    for it in command.params:
        long = [name for name in it.opts if name.startswith("--")]
        yield from (*long[:1], *it.secondary_opts[:1])
    for inner in getattr(command, "commands", {}).values():
        yield from options_of(inner)
