"""The fuzz targets still run on their seeds, and on mutations of them. This needs no atheris."""

import random
from importlib import import_module
from itertools import islice
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    monkeypatch.delenv("BACKTRAIL_TOKEN", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("name", ["logs", "shell", "policy", "specs", "replies"])
def test_a_target_runs(name, tmp_path):
    target = import_module(f"fuzz.targets.{name}")
    seeds = list(target.seeds())
    mutator = import_module("fuzz.mutating").Mutator(seeds, ["word"])
    random.seed(0)
    assert len(seeds) > 2
    for seed in seeds[:: 1 + len(seeds) // 100]:
        target.check(seed, tmp_path)
        target.check(target.mutate(seed, mutator), tmp_path)


def test_the_requests_for_the_server_are_sound(tmp_path):
    server = import_module("fuzz.server")
    with server.serving(tmp_path) as url:
        statuses = [status for *_, status in islice(server.mutated_requests(url), 8)]
    assert statuses == [204, 200, 200, 204, 200, 200, 200, 200]
