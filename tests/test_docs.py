import re
from pathlib import Path

import pytest

from backtrail.findings import KINDS
from backtrail.policy import DEFAULT_POLICY, load_policy
from backtrail.taxonomy import Taxonomy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    fence = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in fence.findall(page.read_text("utf-8"))
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    (tmp_path / "logs").symlink_to(ROOT / "src/backtrail/examples")
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("text", blocks("toml"))
def test_the_example_taxonomy_and_policy_load(text, tmp_path):
    (path := tmp_path / "example.toml").write_text(text)
    if "[thresholds]" in text:
        assert load_policy(path).thresholds == DEFAULT_POLICY.thresholds
    elif "[judge]" in text:
        assert load_policy(path).judge == DEFAULT_POLICY.judge
    else:
        assert "patient_safety_harm" in Taxonomy(path, KINDS).leaves["harm"]


def test_every_kind_of_finding_is_documented():
    table = re.search(
        r"^\| `kind` .*?\n\n", (ROOT / "docs/judge.md").read_text("utf-8"), re.M | re.S
    )
    documented = re.findall(r"^\| `(\w+)` \|", table[0], re.M)
    assert set(documented) == {"kind", *KINDS}
