"""A scan on Ray, with every node on loopback."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from runs import many, rows, write_lines
from scanning.processes import eventually, start, waiting

from backtrail.extras import install_command
from backtrail.parallel.cluster import offline_environment

TWO_NODES = """
import os, sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for name in ("head", "second"):
    os.environ["NODE"] = name
    node = cluster.add_node(num_cpus=1, object_store_memory=100_000_000, include_dashboard=False)
print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(probe, tmp_path, monkeypatch):
    """The address of two nodes with one core each, and the id of the second's main process."""
    for name, value in (offline_environment(tmp_path) | {"RAY_AUTH_MODE": "token"}).items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-c", TWO_NODES]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as nodes:
        address, second = nodes.stdout.readline().decode().split()
        yield address, int(second)


def test_killing_a_worker_and_then_its_node_loses_and_doubles_nothing(
    cluster, probe, run, tmp_path
):
    address, second = cluster
    lines = [
        line for n, run in enumerate(many(1500)) for line in (run, probe(f"p{n}", waits="second"))
    ]
    write_lines(tmp_path / "runs.jsonl", lines)
    (tmp_path / "gate").touch()
    with start(tmp_path, "runs.jsonl", "--ray", address) as scan:
        try:
            (worker,) = eventually(lambda: waiting(tmp_path))
            os.kill(worker, signal.SIGKILL)
            os.kill(second, signal.SIGKILL)
            output, _ = scan.communicate(timeout=300)
        finally:
            (tmp_path / "gate").unlink()
            scan.kill()

    assert [row["id"] for row in rows(output)] == [line["id"] for line in lines]
    assert (scan.returncode, output) == run("scan", "runs.jsonl", "--json")[:2]


def test_local_starts_a_cluster(run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", many(5))
    arguments = "scan", "runs.jsonl", "--json", "--redact", "pii"
    assert run(*arguments, "--ray", "local")[:2] == run(*arguments)[:2]


@pytest.mark.parametrize(("address", "cause"), [("127.0.0.1:{}", "refused"), ("oops", "HOST:PORT")])
def test_a_wrong_address_is_a_clear_error(address, cause, run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", many(1))
    status, _, complaint = run("scan", "runs.jsonl", "--ray", address.format(free_port()))
    assert (status, cause in complaint) == (2, True)


def test_without_ray_the_error_says_what_to_install(run, tmp_path):
    write_lines(tmp_path / "runs.jsonl", many(1))
    (tmp_path / "ray.py").write_text("raise ImportError")
    complaint = run("scan", "runs.jsonl", "--ray", "local", PYTHONPATH=str(tmp_path))[2]
    assert install_command("ray") in complaint
