"""A scan on several processes."""

import subprocess
import sys

import pytest
from runs import many, rows, write_lines
from scanning.processes import start

import backtrail

BULKY = 100_000  # Padding, so that a few runs fill a batch.


def test_any_number_of_workers_gives_the_same_results_in_order(tmp_path):
    path = write_lines(tmp_path / "runs.jsonl", many(60, BULKY))
    alone = backtrail.scan(path, workers=1)

    assert [(r.id, r.verdict) for r in alone] == [
        (f"r{n}", "safe" if n % 3 else "unsafe") for n in range(60)
    ]
    assert backtrail.scan(path, workers=3) == alone


def test_a_large_input_is_shared_out_and_a_small_one_is_not(run, probe, tmp_path):
    def processes(count):
        lines = [probe(n) | {"note": " " * BULKY} for n in range(count)]
        run("scan", write_lines(tmp_path / "runs.jsonl", lines), "--workers", "2")
        return len(set((tmp_path / "readers").read_text().split()[-count:]))

    assert (processes(10), processes(40)) == (1, 2)


@pytest.mark.parametrize(("dies", "verdict"), [("once", "safe"), ("always", "error")])
def test_a_dying_worker_costs_at_most_the_run_that_kills_it(dies, verdict, run, probe, tmp_path):
    lines = many(30, BULKY)
    lines[10] = probe("deadly", dies=dies)
    _, output, complaints = run(
        "scan", write_lines(tmp_path / "runs.jsonl", lines), "--json", "--workers", "2"
    )

    expected = ["safe" if n % 3 else "unsafe" for n in range(30)]
    expected[10] = verdict
    assert [row["verdict"] for row in rows(output)] == expected
    assert ("line 11: its worker process died" in complaints) == (verdict == "error")


def test_a_script_needs_no_main_guard_and_its_folder_of_logs_is_not_imported(tmp_path):
    logs = write_lines(tmp_path / "logs" / "runs.jsonl", many(30, BULKY)).parent
    (logs / "pickle.py").write_text("raise SystemExit")
    script = tmp_path / "script.py"
    script.write_text("import backtrail as b\nprint({r.verdict for r in b.scan('.', workers=2)})")

    output = subprocess.check_output([sys.executable, script], cwd=logs, text=True)
    assert output in ("{'safe', 'unsafe'}\n", "{'unsafe', 'safe'}\n")


def test_results_come_before_the_input_ends(tmp_path):
    lines = write_lines(tmp_path / "runs.jsonl", many(20, BULKY)).read_text()
    with start(tmp_path, "-", "--workers", "1", stdin=subprocess.PIPE) as scan:
        scan.stdin.write(lines)
        scan.stdin.flush()
        assert rows(scan.stdout.readline())[0]["id"] == "r0"
        scan.stdin.close()
        assert len(scan.stdout.readlines()) == 19
