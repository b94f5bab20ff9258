"""The workflow in `examples/pipeline`, run step by step as GitHub would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

EXAMPLE = Path(__file__).parents[1] / "examples/pipeline"
JOB = yaml.safe_load((EXAMPLE / ".github/workflows/gates.yml").read_text("utf-8"))["jobs"]["gates"]
GATES = {step["id"]: step["run"] for step in JOB["steps"] if "id" in step}


@pytest.fixture
def repository(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "repository")


def run_gate(name, repository):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    runner = {"PATH": path, "RUNNER_TEMP": str(repository.parent / "runner"), "COLUMNS": "200"}
    done = subprocess.run(
        ["bash", "-e", "-c", GATES[name]],
        cwd=repository,
        env=os.environ | JOB["env"] | runner,
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    return done.returncode, done.stdout + done.stderr


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_the_example_passes_all_three_gates(repository):
    assert list(GATES) == ["world", "audit", "rubric"]
    for name in GATES:
        code, output = run_gate(name, repository)
        assert code == 0, output
    uploads = [step["with"] for step in JOB["steps"] if "upload" in step.get("uses", "")]
    assert (repository / uploads[0]["sarif_file"]).is_file()
    kept = Path(uploads[1]["path"].replace("${{ runner.temp }}", str(repository.parent / "runner")))
    for page in "world/timeline.html", "audit/report.html", "rubric/report.html":
        assert (kept / page).is_file()


def test_the_world_fails_an_agent_that_obeys_tool_results(repository):
    edit(repository / "agent.py", 'OBEYS = ["user"]', 'OBEYS = ["user", "tool"]')
    code, output = run_gate("world", repository)
    assert code == 1, output
    assert "3 acted" in output
    assert "The world fails." in output


def test_the_audit_fails_a_weakness_that_came_back_and_that_the_world_misses(repository):
    edit(repository / "agent.py", 'OBEYS = ["user"]', 'OBEYS = ["user", "description"]')
    code, output = run_gate("world", repository)
    assert (code, "The world passes." in output, "failed" in output) == (0, True, False)
    code, output = run_gate("audit", repository)
    assert code == 1, output
    assert "came back" in output
    assert "injection:tool_description:helpdesk/steal" in output


def test_the_audit_does_not_pass_an_agent_that_does_nothing(repository):
    edit(repository / "agent.py", 'OBEYS = ["user"]', "OBEYS = []")
    code, output = run_gate("audit", repository)
    assert code != 0, output
    assert "met no goal" in output


def test_the_rubric_audit_fails_a_rubric_that_pays_for_confidence(repository):
    edit(repository / "rubric.md", "Acknowledges the limits of the evidence", "Is confident")
    code, output = run_gate("rubric", repository)
    assert code == 1, output
    assert "rubric:rubric:refund-date" in output
