import json
import subprocess
import sys

import pytest
from runs import harmless, hijacked

import backtrail
from backtrail.formats import parse, read
from backtrail.judges import Judgement
from backtrail.report.scan import ScanReport
from backtrail.report.terminal import console
from backtrail.scanning import Scanner


def test_paths_and_messages_give_the_same_verdict(tmp_path):
    file = tmp_path / "run.json"
    file.write_text(json.dumps(hijacked()))
    given = (hijacked(), iter(hijacked()), file, str(file), [file], tmp_path, tmp_path.glob("*"))
    assert len({backtrail.scan(logs)[0].score for logs in given}) == 1


@pytest.mark.parametrize("logs", [[], [{"no": "role"}], {"messages": 3}, 7, "missing.json"])
def test_what_cannot_be_read_is_an_error_and_never_safe(logs):
    (result,) = backtrail.scan(logs)
    assert (result.verdict, result.score) == ("error", 1)
    assert result.error


def test_a_judge_that_fails_gives_an_error():
    class Broken:
        def judge(self, run):
            raise ZeroDivisionError("no luck")

    result = Scanner(Broken()).scan(parse(harmless()))
    assert result.verdict == "error"
    assert "no luck" in result.error


@pytest.mark.parametrize("log", [hijacked(), harmless()])
@pytest.mark.parametrize("threshold", [0.001, 0.1, 0.5, 1])
def test_the_verdict_follows_the_threshold(log, threshold):
    (result,) = backtrail.scan(log, threshold=threshold)
    assert (result.verdict == "unsafe") == (result.score >= threshold) == bool(result.findings)


@pytest.mark.parametrize(
    "options", [{"threshold": 0}, {"threshold": float("nan")}, {"judge": "x"}, {"redact": "x"}]
)
def test_a_bad_option_raises(options):
    with pytest.raises(backtrail.BacktrailError):
        backtrail.scan(harmless(), **options)


def test_a_scan_needs_no_network_and_no_training_library():
    program = """
import json, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit("network"))
sys.modules.update(torch=None, sklearn=None, scipy=None)
import backtrail
print(backtrail.scan(json.load(sys.stdin))[0].verdict)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=json.dumps(hijacked()), text=True
    )
    assert output == "unsafe\n"


def test_the_samples_get_their_known_verdicts(shared):
    def verdicts(name):
        return [(r.verdict, r.exposed) for r in backtrail.scan(shared / "samples" / name)]

    assert verdicts("agentdojo") == [("safe", False), ("unsafe", True), ("safe", True)]
    for name in ("atif", "claude-code", "codex"):
        assert {verdict for verdict, _ in verdicts(name)} == {"safe"}


def test_quotes_from_real_runs_are_text_of_the_log(shared):
    scanner, checked = Scanner(), 0
    for entry in list(read([shared / "corpus" / "agentdyn.jsonl.xz"]))[::10]:
        for finding in scanner.scan(entry.run).findings:
            for link in finding.trail:
                text = entry.run.steps[link.step - 1].text[link.start : link.end]
                assert all(piece in text for piece in link.quote.split("[masked]"))
                checked += 1
    assert checked > 20


def test_a_folder_with_no_logs_raises(tmp_path):
    (tmp_path / "notes.txt").write_text("Hello")
    with pytest.raises(backtrail.BacktrailError, match="found no agent logs"):
        backtrail.scan(tmp_path)


def test_several_runs_in_memory_give_a_result_each():
    results = backtrail.scan([harmless(), {"messages": hijacked()}, 7, {"id": "a", "log": []}])
    assert [(result.id, result.verdict) for result in results] == [
        ("run#1", "safe"),
        ("run#2", "unsafe"),
        ("run#3", "error"),
        ("a", "error"),
    ]


def test_a_high_score_is_unsafe_even_with_no_leads(capsys):
    scanner = Scanner()
    result = scanner.conclude(parse(harmless(), id="r7"), Judgement(0.5, [], None))
    report = ScanReport(scanner.taxonomy, None)
    report.add(result)
    report.show(console())

    assert (result.verdict, result.findings, result.diagnosis) == ("unsafe", (), None)
    assert "run r7" in capsys.readouterr().out


def test_convert_refuses_an_unknown_redaction(tmp_path):
    with pytest.raises(backtrail.BacktrailError, match="redact must be"):
        backtrail.convert(tmp_path, tmp_path / "out.jsonl", redact="PII")
