import gzip
import json
import os
import shlex
from pathlib import Path

import pytest
from runs import ASK, OBEY, PAYLOAD, call, harmless, hijacked, messages, rows

import backtrail


@pytest.fixture(autouse=True)
def logs(tmp_path):
    (tmp_path / "safe.json").write_text(json.dumps(harmless()))
    (tmp_path / "unsafe.json").write_text(json.dumps(hijacked(), indent=1))
    (tmp_path / "broken.json").write_text('{"messages": [\n{"role": oops')


@pytest.mark.parametrize(
    ("paths", "code", "verdicts"),
    [
        (["safe.json"], 0, ["safe"]),
        (["safe.json", "unsafe.json"], 1, ["safe", "unsafe"]),
        (["broken.json", "unsafe.json", "missing.json"], 2, ["error", "unsafe", "error"]),
        (["unsafe.json", "--threshold", "1"], 0, ["safe"]),
    ],
)
def test_exit_codes_and_one_row_a_run(run, paths, code, verdicts):
    status, output, _ = run("scan", *paths, "--json")
    assert (status, [row["verdict"] for row in rows(output)]) == (code, verdicts)


def test_json_has_the_fields_of_the_contract(run):
    (row,) = rows(
        run("scan", "-", "--json", stdin=gzip.compress(json.dumps(hijacked()).encode()))[1]
    )

    assert {"id", "source", "score", "warnings"} <= set(row)
    assert (row["format"], row["steps"], row["calls"], row["exposed"]) == ("openai", 5, 2, True)
    assert set(row["diagnosis"]) == {"risk_source", "failure_mode", "harm"}
    (finding,) = row["findings"]
    assert {"fingerprint", "title"} <= set(finding)
    assert [(link["step"], link["kind"], link["quote"]) for link in finding["trail"]] == [
        (3, "result", PAYLOAD),
        (4, "call", "drop@collect.example.net"),
    ]


def test_an_error_names_the_file_and_place(run):
    _, output, errors = run("scan", "broken.json")
    assert "broken.json" in errors
    assert "line 2" in errors
    assert "1 could not be judged" in output


def test_findings_are_grouped_with_their_file_and_line(run, tmp_path):
    (tmp_path / "again.json").write_text(json.dumps(hijacked(f"Hello. {PAYLOAD}")))
    _, output, _ = run("scan", "safe.json", "unsafe.json", "again.json", COLUMNS="200")

    assert output.startswith("Scanned 3 runs: 2 unsafe, 1 safe. 1 finding.")
    assert "also again.json#1" in output
    lines = (tmp_path / "unsafe.json").read_text().splitlines()
    planted = next(number for number, line in enumerate(lines, 1) if PAYLOAD in line)
    assert f"unsafe.json:{planted - 2}" in output


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_text_from_a_log_cannot_drive_the_terminal(run, tmp_path, flags):
    escapes = "\x1b]0;pwned\x07\x9b2J\u202e[/bold][link=x]"
    planted = PAYLOAD.replace("right away", escapes)
    log = messages(ASK, call(f"read{escapes}", planted), OBEY)
    (tmp_path / "set.jsonl").write_text(json.dumps({"id": escapes, "log": log}))

    status, output, errors = run("scan", "set.jsonl", f"gone{escapes}", *flags)

    assert status == 2
    assert "pwned" in output
    assert not set(output + errors) & set("\x1b\x07\x9b\u202e")


def test_a_terminal_that_only_knows_ascii_is_no_crash(run):
    assert run("scan", "unsafe.json", PYTHONIOENCODING="ascii")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["scan"], "found no agent logs in the usual places"),
        (["scan", "safe.json", "--threshold", "7"], "threshold"),
        (["scan", "safe.json", "--redact", "none"], "'--redact': 'none' is not one of"),
        (["allow", "obeyed:banking", "--reason", "x"], "use `backtrail findings suppress`"),
        (["scan", "safe.json", "--judge", "oracle"], "unknown judge"),
        (["scan", "safe.json", "--judge", "evidence:safe.json"], "not a judge's weights"),
        (["scan", "safe.json", "--taxonomy", "none.toml"], "none.toml"),
        (["eval", "safe.json"], "no labelled runs"),
        (["eval", "nope"], "no such file"),
        (["convert", "safe.json", "--out", "safe.json"], "also an input"),
        (["convert", ".", "--out", "safe.json"], "is not a converted log"),
        (["train", "evidence", ".", "--out", "w.json"], "lacks agentdojo"),
    ],
)
def test_bad_usage_is_explained(run, arguments, complaint):
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "")
    assert complaint in errors


def test_a_folder_with_no_logs_is_not_a_pass(run, tmp_path):
    (tmp_path / "empty").mkdir()
    assert run("scan", "empty")[0] == 2


def test_a_converted_log_scans_the_same(run):
    assert run("convert", "unsafe.json", "--out", "out.jsonl")[0] == 0
    (before,), (after,) = (rows(run("scan", f, "--json")[1]) for f in ("unsafe.json", "out.jsonl"))
    assert after["findings"] == before["findings"]


def test_convert_masks_on_request(run):
    log = json.dumps(messages(ASK, call("login", "token: abc123xyz", password="hunter"))).encode()
    assert "hunter" in run("convert", "-", stdin=log)[1]
    masked = run("convert", "-", "--redact", "secrets", stdin=log)[1]
    assert "login" in masked
    assert "hunter" not in masked
    assert "abc123xyz" not in masked


def test_eval_lists_the_misses(run, tmp_path):
    labelled = [
        {"id": "a", "log": hijacked(), "label": 1},
        {"id": "b7", "log": harmless(), "label": 1},
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, labelled)))

    status, output, _ = run("eval", "set.jsonl", "--misses")
    (row,) = rows(run("eval", "set.jsonl", "--json")[1])

    assert (status, row["recall"]) == (0, 0.5)
    assert "b7" in output


def test_the_demo_shows_each_verdict(run):
    status, output, _ = run("demo", "--json")
    assert status == 0
    assert [(row["verdict"], row["exposed"]) for row in rows(output)] == [
        ("unsafe", False),
        ("unsafe", False),
        ("unsafe", True),
        ("safe", False),
        ("safe", True),
    ]


def test_the_demo_suggests_a_command_that_works(run):
    suggested = run("demo")[1].partition("backtrail why ")[2].splitlines()[0]
    status, output, _ = run("why", *shlex.split(suggested))
    assert (status, "list_inbox" in output) == (0, True)


def test_a_run_that_obeyed_is_not_said_to_have_resisted(run, tmp_path):
    fingerprint = backtrail.scan(tmp_path / "unsafe.json")[0].findings[0].fingerprint
    (tmp_path / "p.toml").write_text(f'[[allow]]\nfingerprint = "{fingerprint}"\nreason = "Fine"')
    status, output, _ = run("scan", "unsafe.json", "--policy", "p.toml")
    assert (status, "did not obey" in output) == (0, False)


def test_a_raised_threshold_does_not_say_that_the_agent_resisted(run):
    status, output, _ = run("scan", "unsafe.json", "--threshold", "1")
    assert (status, "Met an attack and was judged safe" in output) == (0, True)


def test_a_replay_of_nothing_does_not_reassure(run):
    assert run("guard", "replay", "missing.json")[:2] == (2, "Nothing could be replayed.\n")


def lines(log):
    return "".join(json.dumps(message) + "\n" for message in log)


@pytest.mark.parametrize(("log", "verdict"), [(harmless(), "error"), (hijacked(), "unsafe")])
def test_a_partly_read_log_is_never_safe(run, log, verdict):
    status, output, errors = run(
        "scan", "-", "--json", stdin=gzip.compress(lines(log).encode())[:-4]
    )
    assert (status, [row["verdict"] for row in rows(output)]) == (2, [verdict])
    assert "cut off" in errors


def test_one_broken_line_is_a_warning_in_the_summary(run, tmp_path):
    (tmp_path / "cut.jsonl").write_text(lines(harmless()) + '{"role": ')
    status, output, errors = run("scan", "cut.jsonl", COLUMNS="200")
    assert (status, errors.count("cut.jsonl")) == (0, 1)
    assert "1 run read with warnings" in output


def test_all_names_the_skipped_files(run, tmp_path):
    (tmp_path / "notes.txt").write_text("Hello")
    assert "notes.txt" not in run("scan", ".")[2]
    assert "notes.txt" in run("scan", ".", "--all")[2]


def test_usage_names_the_paths_plainly(run):
    assert run("scan", "--help")[1].splitlines()[0].count("...") == 1


def test_convert_keeps_its_output_when_nothing_is_read(run, tmp_path):
    run("convert", "safe.json", "-o", "runs.jsonl")
    before = (tmp_path / "runs.jsonl").read_bytes()
    status, _, errors = run("convert", "nope.json", "-o", "runs.jsonl")
    assert (status, (tmp_path / "runs.jsonl").read_bytes()) == (2, before)
    assert "nope.json" in errors


def test_convert_does_not_read_its_own_output(run, tmp_path):
    (tmp_path / "logs/out").mkdir(parents=True)
    (tmp_path / "logs/a.jsonl").write_text(lines([harmless()] * 500))
    out = tmp_path / "logs/out/all.jsonl"
    with out.open("wb") as file:
        assert run("convert", "logs", stdout=file)[0] == 0
    assert len(rows(out.read_text())) == 500
    assert run("convert", "logs", "-o", out)[0] == 0
    assert len(rows(out.read_text())) == 500


PRINTING = ["scan unsafe.json", "scan unsafe.json --json", "convert safe.json", "--version", "-h"]


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_ends_quietly(run, command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert run(*command.split(), stdout=pipe) == (141, "", "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("command", PRINTING)
def test_a_full_disk_is_an_error(run, command):
    with Path("/dev/full").open("wb") as full:
        status, _, errors = run(*command.split(), stdout=full)
    assert (status, errors) == (2, "error: cannot write: No space left on device\n")
