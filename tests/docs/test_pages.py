"""What the manual names must exist. `test_examples.py` runs what it shows."""

import json
import re
from functools import cache

import pytest
import yaml
from docs.manual import (
    BACKTRAIL,
    FENCE,
    PAGES,
    ROOT,
    arguments_of,
    blocks,
    blocks_of,
    command_of,
    options_of,
    prose_of,
    shell_lines,
)

from backtrail.findings import KINDS
from backtrail.policy import DEFAULT_POLICY, load_policy
from backtrail.taxonomy import Taxonomy

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# Of benchmarks and hosts.
OTHER_OPTIONS = {"--help", "--kinds", "--no-vouching", "--ephemeral", "--no-session-persistence"}


def links_of(text):
    return re.findall(r"\]\(([^)\s]+)\)", text)


def spans_of(page):
    return re.findall(r"`([^`\n]+)`", prose_of(page))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]


@cache
def every_option():
    return set(options_of(BACKTRAIL))


@cache
def every_file():
    folders = ("src", "tests", "benchmarks", "scripts", "examples")
    return [it.as_posix() for folder in folders for it in (ROOT / folder).rglob("*")]


@each_page
def test_every_link_leads_somewhere(page):
    assert len(anchors_of(page)) == len(set(anchors_of(page))), "two headings share an anchor"
    for link in (it for it in links_of(prose_of(page)) if "://" not in it):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readmes_table_lists_every_page():
    table = prose_of(PAGES[0]).partition("## Docs")[2]
    listed = [ROOT / it for it in links_of(table) if it.startswith("docs/")]
    assert sorted(listed) == PAGES[1:]


def test_every_image_is_shown():
    shown = {(page.parent / it) for page in PAGES for it in links_of(prose_of(page))}
    assert set((ROOT / "docs/images").iterdir()) <= shown


@each_page
def test_no_example_dodges_the_tests_by_its_language(page):
    kinds = {kind for kind, _ in FENCE.findall(page.read_text("utf-8"))}
    assert kinds <= {"python", "sh", "toml", "json", "yaml", "ini", "text"}
    assert "```" not in prose_of(page)


@each_page
def test_every_command_line_parses(page):
    for arguments in filter(None, map(arguments_of, shell_lines(page))):
        command, rest = command_of(arguments)
        assert not hasattr(command, "commands"), arguments
        assert {it for it in rest if it.startswith("--")} <= {"--help", *options_of(command)}
        command.make_context(command.name, rest)


@each_page
def test_the_prose_names_real_commands_and_options(page):
    for words in map(str.split, spans_of(page)):
        command, rest = command_of(words[words[0] == "backtrail" :])
        if words[0] == "backtrail" or command is not BACKTRAIL:
            assert not (
                hasattr(command, "commands") and rest and rest[0].isalpha() and rest[0].islower()
            ), words
            known = set(options_of(command))
        elif words[0].startswith("--"):
            known = every_option()
        else:
            continue
        assert set(re.findall(r"--[a-z][\w-]*", " ".join(rest))) <= known | OTHER_OPTIONS, words


@each_page
def test_the_prose_names_real_source_files_and_targets(page):
    makefiles = (ROOT / "Makefile").read_text() + (ROOT / "benchmarks/targets.mk").read_text()
    for span in spans_of(page) + shell_lines(page):
        if re.fullmatch(r"\w+(/\w+)+\.(py|toml)", span):
            assert any(it.endswith(f"/{span}") for it in every_file()), span
        elif found := re.match(r"python -m (benchmarks[\w.]+)", span):
            assert (ROOT / f"{found[1].replace('.', '/')}.py").is_file(), span
        elif found := re.match(r"make ([\w-]+)", span):
            assert re.search(rf"^{found[1]}:", makefiles, re.M), span


@each_page
def test_json_and_yaml_examples_parse(page):
    assert all(map(json.loads, blocks_of(page, "json")))
    assert all(map(yaml.safe_load, blocks_of(page, "yaml")))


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
