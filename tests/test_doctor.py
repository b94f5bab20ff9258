import json
import os
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from runs import rows

import backtrail
from backtrail import extras
from backtrail.checkup import hooks, places, software
from backtrail.guard.hosts.installing import Installation

HOSTS = ["claude-code", "codex", "openclaw"]


@pytest.fixture(autouse=True)
def user(home, tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


def guard_of(host):
    (check,) = [it for it in hooks.checks() if it.name == host]
    return check


def installed(host, *options, monitor=False, project=False):
    (installation := Installation(host, project)).install(list(options), monitor)
    return installation.path


def mend(check):
    subprocess.run(shlex.split(check.fix), check=True)


def test_a_new_user_has_no_problem_and_is_left_no_file(run, user):
    code, output, _ = run("doctor", "--json")
    statuses = {(row["topic"], row["name"]): row["status"] for row in rows(output)}
    assert (code, list(user.iterdir())) == (0, [])
    assert statuses["installation", "weights"] == statuses["extras", "chat"] == "ok"
    assert statuses["logs", "Codex"] == statuses["guard", "codex"] == "absent"


def test_a_problem_is_shown_with_its_fix(run, tmp_path):
    (tmp_path / "policy.toml").write_text('mode = "on\\u001b"')
    code, output, _ = run("doctor", "--policy", "policy.toml")
    assert (code, output.splitlines()[-1], "\x1b" in output) == (1, "1 problem.", False)
    assert "is not one of enforce, monitor" in output
    assert "fix: correct that file" in output


def test_it_imports_no_extra_and_opens_no_socket():
    code = """
import sys, backtrail
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
assert all(it.status != "problem" for it in backtrail.doctor())
print(*sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    optional = {name for extra in extras.EXTRAS.values() for name in extra.modules.split()}
    assert optional.isdisjoint(done.stdout.split())


def test_logs_are_counted(user):
    (project := user / ".claude/projects/a").mkdir(parents=True)
    (project / "1.jsonl").touch()
    assert next(places.log_checks()).detail == f"1 file in {user / '.claude'}"


def test_a_missing_extra_gives_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    chat = next(software.extra_checks())
    assert (chat.status, chat.fix) == ("absent", extras.install_command("chat"))


def test_wrong_versions_and_damaged_weights_are_problems(tmp_path, monkeypatch):
    (info := tmp_path / "backtrail-1.dist-info").mkdir()
    needs = "numpy<1", "msgspec", "openai<1; extra == 'chat'"
    (info / "METADATA").write_text(
        "Version: 1\n" + "".join(f"Requires-Dist: {it}\n" for it in needs)
    )
    (info / "RECORD").write_text("backtrail/a.safetensors,sha256=AAAA,1")
    (tmp_path / "backtrail").mkdir()
    (tmp_path / "backtrail/a.safetensors").write_text("?")
    monkeypatch.setattr(extras, "distribution", lambda: PathDistribution(info))

    problems = {it.name: it for it in backtrail.doctor() if it.status == "problem"}

    assert set(problems) == {"packages", "weights", "chat"}
    assert problems["packages"].fix == extras.pip_install("numpy<1")
    assert problems["chat"].detail.endswith("and must be <1")
    assert "a.safetensors has changed" in problems["weights"].detail


def test_a_broken_reader_is_a_problem(run, install_reader):
    install_reader("odd", "raise ValueError")
    (problem,) = [it for it in rows(run("doctor", "--json")[1]) if it["status"] == "problem"]
    assert (problem["name"], problem["fix"]) == ("formats", "repair or uninstall odd-reader")


def test_a_policy_that_is_gone_or_open_to_all(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_POLICY", str(path := tmp_path / "my policy.toml"))
    assert "unset BACKTRAIL_POLICY" in places.policy_check(None).fix
    path.touch()
    path.chmod(0o666)
    mend(places.policy_check(None))
    assert places.policy_check(None).status == "ok"


def test_state_must_be_private(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_STATE", str(state := tmp_path / "state"))
    (runs := state / "runs").mkdir(parents=True)
    (runs / "a").touch()
    for path, mode in (state, 0o755), (runs, 0o700), (runs / "a", 0o644):
        path.chmod(mode)
    assert places.state_check().status == "ok"
    runs.chmod(0o755)
    assert places.state_check().detail.endswith(str(runs / "a"))
    mend(places.state_check())
    assert places.state_check().status == "ok"
    monkeypatch.setenv("BACKTRAIL_STATE", str(runs / "a/state"))
    assert "is no folder to write in" in places.state_check().detail


@pytest.mark.parametrize("host", HOSTS)
def test_a_guard_is_shown_with_its_mode(host, tmp_path):
    path = installed(host, monitor=True)
    assert guard_of(host).detail == f"monitors only, in {path}"
    installed(host)
    assert guard_of(host).detail == f"enforces, in {path}"
    (policy := tmp_path / "my policy.toml").write_text('mode = "monitor"')
    installed(host, "--policy", str(policy))
    assert "as its policy says" in guard_of(host).detail
    policy.unlink()
    assert "cannot read the policy" in guard_of(host).detail


@pytest.mark.parametrize("host", HOSTS)
def test_a_hook_whose_python_is_gone(host, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(python := tmp_path / "old env/bin/python"))
        installed(host, "--judge", "trace")
    check = guard_of(host)
    assert (check.status, f"{python}, which is missing" in check.detail) == ("problem", True)
    assert check.fix == f"backtrail guard install {host} --judge trace --enforce"
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran")
    python.chmod(0o700)
    (tmp_path / "old env/pyvenv.cfg").touch()
    assert "no longer has Backtrail" in guard_of(host).detail
    assert not os.path.lexists("ran")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda it: it["hooks"].pop("PreToolUse"), "hooks are missing"),
        (lambda it: it.update(disableAllHooks=True), "disableAllHooks"),
    ],
)
def test_settings_that_keep_the_guard_from_running(change, said):
    path = installed("claude-code", project=True)
    change(settings := json.loads(path.read_text()))
    path.write_text(json.dumps(settings))
    assert said in guard_of("claude-code").detail


def test_what_a_guard_refers_to_must_be_there():
    installed("codex", "--judge", f"evidence:{Path('gone.json').absolute()}")
    assert "its judge is gone" in guard_of("codex").detail
    Path("gone.json").write_text("x")
    assert "not a judge's weights" in guard_of("codex").detail
    assert guard_of("codex").fix.endswith("backtrail guard install codex --enforce")
    shutil.rmtree(installed("openclaw").with_name("backtrail-guard"))
    assert "the plugin is gone" in guard_of("openclaw").detail


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("{", "problem"),
        ("[" * 100_000, "problem"),
        ("[1]", "absent"),
        ('["python -P -m backtrail guard hook codex"]', "absent"),
        ('{"hooks": "python -P -m backtrail guard hook codex"}', "problem"),
        ('{"hooks": "\' -P -m backtrail guard hook codex"}', "absent"),
    ],
    ids=range(6),
)
def test_odd_settings_are_no_crash(text, status, user):
    (user / ".codex").mkdir()
    (user / ".codex/hooks.json").write_text(text)
    assert guard_of("codex").status == status
