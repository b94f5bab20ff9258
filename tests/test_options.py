"""The whole tree of commands: an option means one thing, and its help is complete."""

import inspect
import re
import subprocess
import sys
from collections import defaultdict
from pkgutil import resolve_name

import pytest
import typer
from typer.testing import CliRunner

from backtrail.cli.app import app


def commands_under(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands_under(typer.main.get_command(app)))
OPTIONS = [
    (name, it)
    for name, command in COMMANDS.items()
    for it in command.params
    if it.param_type_name == "option"
]


def meaning_of(option):
    """The first sentence of its help. Later ones may say what it does in one command."""
    return re.split(r"(?<=\.) ", option.help)[0]


def clashes(key, value):
    seen = defaultdict(lambda: defaultdict(list))
    for command, option in OPTIONS:
        seen[key(option)][value(option)].append(command)
    return {name: dict(uses) for name, uses in seen.items() if len(uses) > 1}


def help_of(*command):
    return CliRunner().invoke(app, [*command, "--help"], terminal_width=80).output


def test_a_name_has_one_meaning():
    def sense(it):
        value = "DIR" if it.opts[0] == "--out" else it.metavar  # Some write a file.
        return meaning_of(it), value, it.is_flag, *(s for s in it.opts if s[1] != "-")

    assert clashes(lambda it: it.opts[0], sense) == {}


def test_a_meaning_has_one_name():
    assert clashes(meaning_of, lambda it: it.opts[0]) == {}


def test_every_parameter_is_explained():
    for name, command in COMMANDS.items():
        for it in command.params:
            assert re.match(r"[^\[]", it.help or ""), (name, it.name)
            assert it.metavar or it.is_flag, (name, it.name)


def test_an_option_has_one_long_name():
    assert [
        it.opts for _, it in OPTIONS if sum(name.startswith("--") for name in it.opts) > 1
    ] == []


# The command line cannot import these for its help, so it repeats their defaults.
LIBRARY = {
    "scan": "scanning:scan",
    "why": "explaining:why",
    "eval": "evaluation:evaluate",
    "audit": "audit:run worlds:Options",
    "gate": "audit:gate",
    "guard replay": "guard:replay",
    "guard serve": "serving.settings:Settings",
    "world run": "worlds:run_many",
    "world check": "worlds:check_domain",
    "rubric audit": "rubrics:audit",
    "rubric harden": "rubrics:harden",
    "rubric reward": "training.gaming:attempts training.rl:Curriculum",
    "train rollouts": "training.rl:rollouts training.rl:Curriculum",
    "train export": "training.export:export",
    "train guard": "training.generative.tuning:RECIPE training.generative.tuning:train_guard",
    "train trace": "training.trace.large:train_large training.trace.compact:train_compact",
    "circuits capture": "circuits:capture circuits:LocalAgent worlds:Options",
    **{
        f"circuits {name}": f"circuits:{name}"
        for name in ("find", "patch", "similar", "dictionary", "locate", "feedback", "steer")
    },
}


@pytest.mark.parametrize("command", LIBRARY)
def test_defaults_are_the_librarys(command):
    own = {it.name: it.default for it in COMMANDS[command].params if it.default not in (None, [])}
    if "max_body" in own:
        own["max_body"] <<= 20
    for name in LIBRARY[command].split():
        if callable(found := resolve_name(f"backtrail.{name}")):
            theirs = {k: it.default for k, it in inspect.signature(found).parameters.items()}
        else:
            theirs = found._asdict()
        both = [
            it for it in own if theirs.get(it, inspect.Parameter.empty) != inspect.Parameter.empty
        ]
        assert both, name
        assert {it: own[it] for it in both} == {it: theirs[it] for it in both}


@pytest.mark.parametrize("group", ["", *sorted({it.split()[0] for it in COMMANDS if " " in it})])
def test_each_command_has_one_whole_line_in_its_menu(group):
    rows = re.findall(r"^  (\w+)  +(.*)$", help_of(*group.split()), re.MULTILINE)
    listed = {it.removeprefix(group).split()[0] for it in COMMANDS if it.startswith(group)}
    assert {name for name, _ in rows} == listed
    assert [text for _, text in rows if not re.search(r"[^.]\.$", text)] == []


def test_help_starts_with_the_first_steps_and_loads_none_of_the_work():
    command = [sys.executable, "-X", "importtime", "-m", "backtrail", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.findall(r"^  (\w+)  ", done.stdout, re.M)[:4] == ["demo", "doctor", "scan", "why"]
    loaded = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert loaded.isdisjoint({"msgspec", "numpy", "pydantic", "rich", "backtrail.formats"})
