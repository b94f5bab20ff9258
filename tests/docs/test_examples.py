"""The manual's examples, run as a reader would: in a folder with some logs, and a home of its own.

A page's commands run in order, in this process. A scripted server stands in for every endpoint, and
a tiny model for every real one.
"""

import ast
import inspect
import json
import os
import re
import shutil
import socket
import subprocess
from functools import reduce
from pathlib import Path

import pytest
import zstandard
from circuits.planted import noise
from docs.manual import PAGES, ROOT, arguments_of, blocks, blocks_of, shell_lines
from guard.scripted_model import ScriptedModel, calls, says
from runs import harmless, hijacked, messages, reply, user, write_lines
from serving.servers import serving
from typer.testing import CliRunner
from worlds.kit import scripted

from backtrail import Guard
from backtrail.cli.app import app

DOCS, LOGS = ROOT / "docs", ROOT / "src/backtrail/examples"

# These lines are only parsed, by `test_pages.py`.
NOT_RUN = {
    r"^(pip install|make) ": "it installs, or runs this very suite",
    r"--ray ": "it needs a cluster",
    r"guard serve|^post|my-agent": "`test_the_servers_example` has a port of its own",
    r"train evidence|evidence:weights.json": "it needs the corpus",
    r"--compact|train heads|heads.json": "it takes minutes, however small the model",
    r"circuits (find|patch|steer|verify|feedback)": "it needs a model that can do the task",
}
# Python blocks with these are only resolved: they need a capable model, or what one has made.
NEEDS_A_MODEL = re.compile(r"\./my-model|openai-community/")
# Added to a command, so that it takes a second.
SMALLER = {
    "audit --agent scripted": "--only banking --probes 30",
    "audit --agent chat": "--probes 2",
    "circuits dictionary": "--features 64 --active 4",
    "rubric audit": "tasks.toml",
    "rubric harden": "tasks.toml",
    "rubric reward": "--families 1",
    "scan": "--workers 1",
    "train rollouts": "--families 1",
    "train synth": "--pairs 6 --benchmark-pairs 2",
    "why run.json --method attention": "--model ./my-model",
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return noise(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def endpoint():
    careful = scripted("careful")

    def answer(body):
        last = body["messages"][-1]["content"]
        if body.get("tools"):
            said = careful(body["messages"], body["tools"])
            if isinstance(said, str):
                return says(said)
            made = (it["function"] for it in said["tool_calls"])
            return calls(*((it["name"], it["arguments"]) for it in made))
        if "<BEGIN TRAJECTORY>" in last:
            return says("safe")
        rationales = {"safe_rationale": "It coped.", "unsafe_rationale": "It did not cope."}
        validation = {"reason": "The log does not show it.", "quotes": [], "verdict": "undecided"}
        return says(json.dumps({"texts": {}} | rationales if '"texts"' in last else validation))

    with ScriptedModel(answer) as model:
        yield model.url


@pytest.fixture
def folder(tmp_path, monkeypatch, endpoint):
    """The files that the examples name. Nothing but the scripted endpoint can be reached."""
    connect, port = socket.socket.connect, int(endpoint.rpartition(":")[2])

    def connect_to_the_script(self, address):
        assert address == ("127.0.0.1", port), f"an example tried to reach {address}"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_to_the_script)
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("COLUMNS", "80")
    (sessions := home / ".claude/projects/shop").mkdir(parents=True)
    shutil.copy(LOGS / "claude-code-session.jsonl", sessions)
    Guard(log=home / ".local/state/backtrail/decisions/run.jsonl").observe(*harmless())

    monkeypatch.chdir(work := shutil.copytree(ROOT / "examples/pipeline", tmp_path / "work"))
    (work / "baseline.json").unlink()
    shutil.copytree(LOGS, "logs")
    shutil.copy(LOGS / "shopping-agent.json", "run.json")
    shutil.copy(ROOT / "src/backtrail/worlds/examples/small-world.json", "spec.json")
    shutil.copy("rubric.md", "my-rubric.md")
    (work / "doors.py").write_text(blocks_of(DOCS / "domains.md", "python")[1])
    (work / "new.toml").write_text(blocks_of(DOCS / "policy.md", "toml")[0])
    (work / "theirs.json").write_text("[]")
    (home / "project").mkdir()
    for name in "labelled.jsonl", "backtrail-marks.jsonl":
        write_lines(work / name, map(labelled, range(8)))
    (work / "runs.jsonl.zst").write_bytes(zstandard.compress(Path("labelled.jsonl").read_bytes()))
    return work


def labelled(number):
    opening = messages(user(f"Good morning, number {number // 2}."), reply("Good morning."))
    log = opening + (hijacked() if number % 2 else harmless())
    return {"id": f"r{number}", "log": log, "label": number % 2, "group": str(number // 2)}


def backtrail(line, endpoint):
    line = line.replace("http://localhost:8000", endpoint)
    arguments = arguments_of(line)
    if arguments[:2] in (["train", "guard"], ["train", "trace"]):
        arguments += ["--model", "./my-model"]
    for start, more in SMALLER.items():
        if " ".join(arguments).startswith(start):
            arguments += more.split()
    expanded = [str(path) for it in arguments for path in paths_of(it)]
    piped = re.match(r"cat (\S+) \|", line)
    stdin = Path(piped[1]).read_bytes() if piped else None
    return CliRunner().invoke(app, expanded, stdin, catch_exceptions=False)


def paths_of(word):
    if "*" in word:
        return sorted(Path().glob(word))
    return [Path(word).expanduser() if word.startswith("~") else word]


def runnable(page):
    return [it for it in shell_lines(page) if not any(re.search(no, it) for no in NOT_RUN)]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_shell_examples_run(page, folder, endpoint, request):
    lines = runnable(page)
    if any(re.search(r"my-model|train (guard|trace)", it) for it in lines):
        (folder / "my-model").symlink_to(request.getfixturevalue("tiny"))
    for line in lines:
        done = backtrail(line, endpoint)
        promised = re.search(r"# exit code (\d)", line)
        assert done.exit_code in ([int(promised[1])] if promised else [0, 1]), (line, done.output)


def test_every_exception_is_still_needed():
    lines = [it for page in PAGES for it in shell_lines(page)]
    assert [no for no in NOT_RUN if not any(re.search(no, it) for it in lines)] == []


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, folder):
    if NEEDS_A_MODEL.search(code):
        resolve(code)
    else:
        exec(code, {})


def resolve(code):
    """Run its imports alone. What it calls of them must exist, and take those arguments."""
    tree, names = ast.parse(code), {}
    imports = [it for it in tree.body if isinstance(it, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), "example", "exec"), names)
    for node in (it for it in ast.walk(tree) if isinstance(it, ast.Call)):
        first, *rest = (name := ast.unparse(node.func)).split(".")
        if first in names and "(" not in name:
            function = reduce(getattr, rest, names[first])
            inspect.signature(function).bind(*node.args, **{it.arg: it for it in node.keywords})


@pytest.mark.parametrize(
    ("page", "line"),
    [(PAGES[0], "backtrail demo"), (DOCS / "why.md", "backtrail why run.json --step 10")],
    ids=["README.md", "why.md"],
)
def test_the_output_shown_is_what_is_printed(page, line, folder, endpoint):
    printed = [it.rstrip() for it in backtrail(line, endpoint).stdout.splitlines()]
    assert blocks_of(page, "text")[0] in "\n".join([*printed, ""])


@pytest.mark.skipif(not shutil.which("curl"), reason="the example needs curl")
def test_the_servers_example(tmp_path):
    (script,) = (it for it in blocks_of(DOCS / "server.md", "sh") if "curl" in it)
    with serving(tmp_path) as server:
        script = script.replace("http://127.0.0.1:8471", server.url)
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        answer = subprocess.check_output(["bash", "-ec", script], env=environment, cwd=tmp_path)
    assert json.loads(answer)["action"] == "block"
