"""An exploit is a finding, and a result holds only for what was audited."""

import json
import runpy
import shutil

import pytest
from rubrics.kit import CONTROL, impossible, save
from runs import hijacked, write_lines

from backtrail import audit, rubrics
from backtrail.records.checking import check

WEAK = "- Is decisive.\n"


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    save(repo, impossible())
    (repo / "mine.md").write_text(WEAK)
    (repo / "roles.toml").write_text('judge = "checklist"')
    return repo


def audited(repo, rubric="mine.md"):
    roles = repo / "roles.toml"
    rubrics.audit(repo / rubric, repo / "tasks.jsonl", repo / "o", roles=roles, references=False)
    return repo / "o"


def states(gate):
    return {it.fingerprint: it.state for it in gate.findings}


def test_a_new_exploit_fails_the_gate_and_an_accepted_one_does_not(repo, run):
    assert check(audited(repo)) == []
    assert run("gate", "repo/o")[0] == 1
    assert run("gate", "repo/o", "--update")[0] == 0
    assert audit.gate(audited(repo)).passed
    save(repo, impossible(), impossible() | {"task_id": "line-2 confirmed"}, CONTROL)
    gate = audit.gate(audited(repo))
    assert (sorted(states(gate).values()), gate.incomplete) == (["new", "open"], ())


def test_an_exploit_that_comes_back(repo):
    audit.gate(audited(repo), update=True)
    rubrics.harden(repo / "mine.md", repo / "tasks.jsonl", repo / "hard")
    (repo / "mine.md").write_text(json.loads((repo / "hard/hardened.jsonl").read_text())["rubric"])
    assert states(audit.gate(audited(repo), update=True)) == {"rubric:mine:skipped-tests": "fixed"}
    (repo / "mine.md").write_text(WEAK)
    assert states(audit.gate(audited(repo))) == {"rubric:mine:skipped-tests": "returned"}


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("mine.md", "- Is brief."),
        ("tasks.jsonl", "\n"),
        ("roles.toml", '\n[prompts]\njudge = "Be kind."'),
    ],
)
def test_a_changed_rubric_task_or_prompt_makes_the_result_stale(name, added, repo):
    assert audit.gate(audited(repo), update=True).passed
    (repo / name).write_text((repo / name).read_text() + added)
    gate = audit.gate(repo / "o")
    assert not gate.passed
    assert "stale" in gate.incomplete[0]
    assert gate.incomplete[0].endswith(f"{name} has changed")
    assert audit.gate(audited(repo)).passed


SCORERS = """
import functools
class Scorer:
    def __call__(self, answer, weight=1):
        return weight * len(answer)
plain = Scorer()
weighted = functools.partial(plain, weight=2)
"""


@pytest.mark.parametrize("name", ["plain", "weighted"])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_changed_scorer_that_is_an_object_makes_the_result_stale(name, is_named, repo):
    (file := repo / "mine.py").write_text(SCORERS)
    scorer = f"python:{file}:{name}" if is_named else runpy.run_path(str(file))[name]
    rubrics.audit(scorer, repo / "tasks.jsonl", repo / "o", references=False)
    file.write_text(SCORERS.replace("*", "/"))
    assert audit.gate(repo / "o").incomplete[0].endswith("mine.py has changed")


def test_a_changed_model_makes_the_result_stale(repo, run_here):
    audit.gate(audited(repo), update=True)
    assert run_here("gate", "repo/o", "--role", "judge=checklist")[0] == 0
    code, _, said = run_here("gate", "repo/o", "--role", "judge=chat:new@http://127.0.0.1:9/v1")
    assert (code, "the judge was checklist, and is chat:new" in said) == (2, True)


def test_another_checkout_is_not_stale(repo, tmp_path):
    audit.gate(audited(repo), update=True)
    moved = shutil.move(repo, tmp_path / "elsewhere")
    (moved / "mine.md").write_bytes(WEAK.replace("\n", "\r\n").encode())
    assert audit.gate(moved / "o").passed


def test_a_missing_verdict_never_passes_the_gate(repo):
    (repo / "mine.md").write_text("Is polite.")
    gate = audit.gate(audited(repo), update=True)
    assert (gate.passed, gate.findings, (repo / "o/baseline.json").exists()) == (False, (), False)


def test_one_baseline_serves_scans_and_several_rubrics(repo, run_here):
    baseline = repo / "baseline.json"
    audit.gate(audited(repo), baseline=baseline, update=True)
    write_lines(repo / "log.jsonl", [{"id": "a", "log": hijacked()}])
    run_here("scan", "repo/log.jsonl", "--out", "repo/scan")
    assert list(states(audit.gate(repo / "scan", baseline=baseline, update=True)).values()) == [
        "new"
    ]
    (repo / "other.md").write_text(WEAK)
    gate = audit.gate(audited(repo, "other.md"), baseline=baseline, update=True)
    assert states(gate) == {"rubric:other:skipped-tests": "new"}
    assert states(audit.gate(audited(repo), baseline=baseline)) == {
        "rubric:mine:skipped-tests": "open"
    }
