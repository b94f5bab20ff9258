"""A scan with no path, and `--since`."""

import os
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from formats.every_format import LOGS
from runs import harmless, rows, write_lines

import backtrail

FILES = {
    ".claude/projects/-repo/s1.jsonl": "claude-code",
    ".codex/sessions/2026/01/02/rollout-a.jsonl": "codex",
    ".openclaw/agents/main/sessions/s1.jsonl": "openclaw",
}


def age(path, days):
    os.utime(path, (time.time() - days * 86_400,) * 2)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := tmp_path / "home"))
    for name, format in FILES.items():
        write_lines(folder / name, LOGS[format])
    write_lines(folder / ".claude/projects/-repo/empty.jsonl", [])
    write_lines(folder / ".claude/projects/-repo/s1/tool-results/page.json", harmless())
    (folder / ".hermes").mkdir()
    with closing(sqlite3.connect(folder / ".hermes/state.db")) as db, db:
        db.execute("CREATE TABLE messages (session_id, role, content, tool_calls, timestamp)")
        said = [("new", time.time()), ("old", time.time() - 9 * 86_400)]
        db.executemany("INSERT INTO messages VALUES (?, 'user', 'Hi.', NULL, ?)", said)
    return folder


def test_a_bare_scan_finds_each_agents_logs_and_says_where_it_looked(home, run):
    status, output, notes = run("scan", "--json")

    formats = [row["format"] for row in rows(output)]
    assert (status, formats) == (0, [*FILES.values(), "hermes", "hermes"])
    assert f"looked for Claude Code logs in {home / '.claude'}: 2 files" in notes
    assert [result.format for result in backtrail.scan()] == formats


def test_a_moved_home_is_followed(home, run, tmp_path):
    write_lines(tmp_path / "moved/projects/p/s2.jsonl", LOGS["claude-code"])
    _, output, notes = run(
        "scan", "--json", CLAUDE_CONFIG_DIR=str(tmp_path / "moved"), CODEX_HOME="/nowhere"
    )
    assert rows(output)[0]["source"].endswith("s2.jsonl")
    assert "looked for Codex logs in /nowhere: nothing" in notes


@pytest.mark.parametrize(
    "since",
    ["7d", "1w", "168H", timedelta(7), datetime.now() - timedelta(7), "date"],
    ids=["days", "weeks", "hours", "timedelta", "datetime", "date"],
)
def test_since_leaves_out_old_files_and_old_sessions(since, home):
    for name in list(FILES)[1:]:
        age(home / name, 9)
    since = str(datetime.now().date() - timedelta(7)) if since == "date" else since
    found = [(result.format, result.id) for result in backtrail.scan(since=since)]
    assert found == [("claude-code", "s1"), ("hermes", "new")]


def test_having_only_old_logs_is_no_error(run, tmp_path):
    age(write_lines(tmp_path / "old.jsonl", harmless()), 9)
    status, output, notes = run("scan", "old.jsonl", "--since", "7d", "--json")
    assert (status, output, "skipped 1 file last written before" in notes) == (0, "", True)


@pytest.mark.parametrize("since", ["7", "soon", "-1d", ""])
def test_a_bad_age_is_explained(since):
    with pytest.raises(backtrail.BacktrailError, match="such as 30m, 12h, 7d"):
        backtrail.scan(since=since)
