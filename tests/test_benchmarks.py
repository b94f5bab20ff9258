"""The benchmarks are too slow to run here, but each must still take the arguments it is given."""

import argparse
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RUN_ELSEWHERE = {"benchmarks.speed.scout_grep"}  # In the environment of the tool that it times.


class ParsedError(Exception):
    pass


def dry_run(*targets):
    return subprocess.check_output(["make", "--dry-run", *targets], cwd=ROOT, text=True)


def commands():
    lines = dry_run("bench", "bench-slow").replace("\\\n", "").splitlines()
    return [shlex.split(line)[2:] for line in lines if " -m benchmarks." in line]


def test_make_reruns_every_benchmark():
    scripts = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in ROOT.glob("benchmarks/*/*.py")
        if '__name__ == "__main__"' in path.read_text("utf-8")
    }
    assert {module for module, *_ in commands()} == scripts - RUN_ELSEWHERE


def test_the_docs_name_every_target_and_no_other():
    known = set(re.findall(r"^(bench[\w-]*):", (ROOT / "benchmarks/targets.mk").read_text(), re.M))
    pages = (path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    named = {name for page in pages for name in re.findall(r"make (bench[\w-]*)", page)}
    assert named == known


@pytest.mark.parametrize("command", commands(), ids=lambda command: command[0])
def test_a_benchmark_imports_and_takes_its_arguments(command, monkeypatch):
    def parse_and_stop(parser):
        assert parser.format_help()
        assert parser.parse_known_args(command[1:])[1] == []
        raise ParsedError

    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(ParsedError):
        runpy.run_module(command[0], run_name="__main__")
