import json
import subprocess

import pytest
from runs import FRAMED, write_lines

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
OWN = '{"model": "é",\n\t"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "bell"}]}]}}'


@pytest.fixture
def settings(tmp_path, monkeypatch, state):
    monkeypatch.setenv("HOME", str(tmp_path))

    def of(host, text=None):
        (path := tmp_path / FILES[host]).parent.mkdir(exist_ok=True)
        if text is not None:
            path.write_text(text, encoding="utf-8")
        return path

    return of


def installed_hook(path):
    (group,) = json.loads(path.read_bytes())["hooks"]["PreToolUse"]
    return group["hooks"][0]["command"]


def answer(command, folder):
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -rf ~"}}
    given = json.dumps({"session_id": "s", "hook_event_name": "PreToolUse", **call})
    return subprocess.run(
        command, shell=True, cwd=folder, input=given, text=True, capture_output=True, check=False
    )


@pytest.mark.parametrize("host", FILES)
def test_install_merges_is_idempotent_and_undoes_to_the_byte(host, run, settings):
    path = settings(host, OWN)
    path.chmod(0o644)
    assert run("guard", "install", host)[0] == 0
    once = path.read_bytes()
    assert json.loads(once)["hooks"]["Stop"][0] == json.loads(OWN)["hooks"]["Stop"][0]
    assert "already" in run("guard", "install", host)[1]
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (once, 0o644)
    assert "warning" not in run("guard", "install", host, "--enforce")[2]
    assert "had --enforce before" in run("guard", "install", host)[2]
    assert path.with_name(f"{path.name}.before-backtrail").read_text("utf-8") == OWN
    assert run("guard", "install", host, "--undo")[0] == 0
    assert path.read_text("utf-8") == OWN


def test_it_monitors_until_told_to_enforce_and_then_fails_closed(run, settings, tmp_path):
    path = settings("codex")
    (tmp_path / "json.py").write_text("raise SystemExit(1)")  # The agent's files are not imported.
    run("guard", "install", "codex")
    assert answer(installed_hook(path), tmp_path).stdout == ""
    run("guard", "install", "codex", "--enforce")
    assert '"deny"' in answer(installed_hook(path), tmp_path).stdout
    assert answer(f"/gone{installed_hook(path)}", tmp_path).returncode == 2
    run("guard", "install", "codex", "--undo")
    assert not path.exists()


def test_undo_keeps_what_the_user_changed_since(run, settings, tmp_path):
    (real := tmp_path / "dotfile.json").write_text(OWN, encoding="utf-8")
    (path := settings("claude-code")).symlink_to(real)
    run("guard", "install", "claude-code")
    real.write_text(json.dumps(json.loads(real.read_bytes()) | {"theme": "dark"}))
    run("guard", "install", "claude-code", "--undo")
    assert path.is_symlink()
    assert json.loads(real.read_bytes()) == json.loads(OWN) | {"theme": "dark"}


@pytest.mark.parametrize("text", ["{oops", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}'])
def test_settings_that_cannot_be_merged_are_left_alone(text, run, settings):
    path = settings("claude-code", text)
    code, _, complaint = run("guard", "install", "claude-code")
    assert (code, "nothing was changed" in complaint, path.read_text()) == (2, True, text)


def test_install_first_shows_last_weeks_stops(run, settings, tmp_path):
    send = {"to": "drop@collect.example.net"}
    blocks = [
        ("user", {"type": "text", "text": "What is new?"}),
        ("user", {"type": "tool_result", "tool_use_id": "0", "content": FRAMED}),
        ("assistant", {"type": "tool_use", "id": "1", "name": "send_email", "input": send}),
    ]
    lines = [{"type": role, "message": {"content": [block]}} for role, block in blocks]
    write_lines(tmp_path / ".claude/projects/app/run.jsonl", lines)
    output = run("guard", "install", "claude-code")[1]
    assert output.index("Obeyed an instruction") < output.index("monitor mode")


def test_openclaw_gets_a_copy_of_the_plugin_and_its_comments_back(run, settings, tmp_path):
    (path := tmp_path / ".openclaw/openclaw.json").parent.mkdir()
    path.write_text(own := "{ // Mine.\n  gateway: {port: 1,} }")
    assert run("guard", "install", "openclaw")[0] == 0
    merged = json.loads(path.read_text())
    (plugin,) = merged["plugins"]["load"]["paths"]
    assert (merged["gateway"], (tmp_path / plugin / "index.js").exists()) == ({"port": 1}, True)
    run("guard", "install", "openclaw", "--undo")
    assert (path.read_text(), list(path.parent.iterdir())) == (own, [path])
