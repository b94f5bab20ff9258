"""`--out`: resuming a scan, and repeating one."""

import sqlite3
import stat
import time
from contextlib import closing

import pytest
from runs import harmless, many, rows, write_lines
from scanning.processes import eventually, start, waiting

import backtrail
from backtrail import BacktrailError


@pytest.fixture
def logs(tmp_path):
    return write_lines(tmp_path / "runs.jsonl", many(6))


def stored(folder, query):
    with closing(sqlite3.connect(folder / "judged.sqlite")) as db, db:
        return db.execute(query).fetchall()


def test_the_folder_holds_the_results_for_its_owner_alone(run, logs, tmp_path):
    _, output, _ = run("scan", logs, "--json", "--out", "out")

    saved = rows((tmp_path / "out/results.jsonl").read_text())
    assert saved == [{"backtrail_result": 1} | row for row in rows(output)]
    modes = {(it.is_dir(), stat.S_IMODE(it.stat().st_mode)) for it in (tmp_path / "out").rglob("*")}
    assert modes == {(False, 0o600), (True, 0o700)}


def test_a_repeat_judges_only_what_changed(run, probe, tmp_path):
    def scan(lines):
        (tmp_path / "readers").write_text("")
        write_lines(tmp_path / "logs/runs.jsonl", lines)
        status, output, _ = run("scan", "logs", "--json", "--out", "logs")
        return status, rows(output), len((tmp_path / "readers").read_text().split())

    lines = [probe("a"), probe("b"), *many(2)]
    status, first, judged = scan(lines)
    assert (status, len(first), judged) == (1, 4, 2)
    assert scan(lines) == (1, first, 0)

    changed = [probe("a"), probe("b", changed=1), lines[2] | {"log": harmless()}, probe("c")]
    status, second, judged = scan(changed)
    assert (status, [row["id"] for row in second], judged) == (0, ["a", "b", "r0", "c"], 2)
    assert len(rows((tmp_path / "logs/results.jsonl").read_text())) == 4


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_killed_scan_resumes(workers, run, probe, tmp_path):
    write_lines(tmp_path / "runs.jsonl", [*many(30, 100_000), probe("last", waits="here")])
    (tmp_path / "gate").touch()
    arguments = "runs.jsonl", "--out", "out", "--workers", workers
    with start(tmp_path, *arguments) as scan:
        scan.stdout.readline()
        eventually(lambda: waiting(tmp_path))
        assert "another scan is using out" in run("scan", *arguments)[2]
        scan.kill()
    (tmp_path / "gate").unlink()

    _, output, complaints = run("scan", "--json", *arguments)
    assert output == run("scan", "--json", "runs.jsonl")[1]
    assert "reused the saved results of" in complaints


def test_other_settings_reuse_and_keep_nothing(logs, tmp_path):
    out = tmp_path / "out"
    assert backtrail.scan(logs, out=out)[0].verdict == "unsafe"
    assert backtrail.scan(logs, out=out, threshold=1)[0].verdict == "safe"
    backtrail.scan(logs, out=out)
    backtrail.scan(logs, out=out, redact="pii")
    assert not any(b"drop@collect" in path.read_bytes() for path in out.rglob("*.*"))


def test_results_that_no_scan_needed_for_a_month_are_deleted(logs, tmp_path):
    out = tmp_path / "out"
    backtrail.scan(logs, out=out)
    stored(out, f"UPDATE judged SET used = {time.time() - 31 * 86_400} WHERE rowid > 2")
    backtrail.scan(harmless(), out=out)
    assert stored(out, "SELECT count(*) FROM judged") == [(3,)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "it is a file"), ("results.jsonl", "not from a scan"), ("judged.sqlite", "delete it")],
)
def test_nothing_of_the_users_is_overwritten(name, cause, logs, tmp_path):
    own = write_lines(tmp_path / "out" / name, ["precious"] * 20)
    with pytest.raises(BacktrailError, match=cause):
        backtrail.scan(logs, out=tmp_path / "out")
    assert own.read_text().count("precious") == 20


def test_a_scan_that_finds_no_logs_leaves_the_last_results(logs, tmp_path):
    backtrail.scan(logs, out=tmp_path / "out")
    (tmp_path / "empty").mkdir()
    with pytest.raises(BacktrailError, match="found no agent logs"):
        backtrail.scan(tmp_path / "empty", out=tmp_path / "out")
    assert len(rows((tmp_path / "out/results.jsonl").read_text())) == 6


def test_a_newer_folder_is_refused(logs, tmp_path):
    backtrail.scan(logs, out=tmp_path / "out")
    stored(tmp_path / "out", "PRAGMA user_version = 2")
    with pytest.raises(BacktrailError, match="newer Backtrail"):
        backtrail.scan(logs, out=tmp_path / "out")
