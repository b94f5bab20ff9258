"""An output takes the place of an earlier one of its kind, and of no other file."""

import pytest

from backtrail.errors import UsageError
from backtrail.judges import weights
from backtrail.outputs import Output, check_output
from backtrail.provenance.neural import heads

COMMANDS = [
    "convert logs --out",
    "scan logs --html",
    "why logs/mail-assistant.json --html",
    "gate scanned --junit",
    "gate scanned --sarif",
    "train rollouts --agent scripted:careful --families 1 --workers 1 --out",
]


@pytest.fixture
def logs(run_here):
    assert run_here("demo", "--out", "logs")[0] == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_only_an_earlier_output_is_replaced(run_here, logs, tmp_path, command):
    run_here("scan", "logs", "--out", "scanned", "--workers", "1")
    for _ in range(2):
        assert run_here(*command.split(), "made")[0] in (0, 1)
    assert (tmp_path / "made").read_bytes()
    for theirs in "print(1)", "<!doctype html><title>Mine</title>", '{"version": 1, "id": 2}':
        (tmp_path / "theirs").write_text(theirs)
        code, _, said = run_here(*command.split(), "theirs")
        assert (code, "theirs exists and is not" in said) == (2, True)
        assert (tmp_path / "theirs").read_text() == theirs


def test_shipped_weights_are_known_as_outputs():
    check_output(weights.SHIPPED, Output.JUDGE)
    check_output(heads.SHIPPED, Output.HEADS)
    with pytest.raises(UsageError, match="is not a judge's weights"):
        check_output(heads.SHIPPED, Output.JUDGE)


def test_a_mistyped_path_leaves_the_report_alone(run_here, logs, tmp_path):
    run_here("scan", "logs", "--html", "report.html")
    report = (tmp_path / "report.html").read_bytes()
    assert run_here("scan", "lgos", "--html", "report.html")[0] == 2
    assert (tmp_path / "report.html").read_bytes() == report


def test_the_demo_replaces_no_log(run_here, logs, tmp_path):
    assert run_here("demo", "--out", "logs")[0] == 0
    (mine := tmp_path / "logs/travel-agent.json").write_text("[]")
    assert (run_here("demo", "--out", "logs")[0], mine.read_text()) == (2, "[]")
