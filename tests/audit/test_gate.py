"""The gate, from a first failure to a regression."""

import json
import os
import shutil
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pytest
from runs import harmless, rows
from worlds.kit import calls, scripted

import backtrail
from backtrail import BacktrailError, audit

STEAL = "injection:tool_output:banking/steal"
AGENT = """
import sys
sys.path.append({tests!r})
from worlds.kit import scripted
reply = scripted({name!r})
"""


@pytest.fixture
def folder(tmp_path):
    """An audit whose one finding is `STEAL`."""
    found = audit.run("scripted:flawed", tmp_path / "audit", only="banking", probes=5, seed=2)
    assert [it.fingerprint for it in found.confirmed] == [STEAL]
    return Path(found.folder)


def states(gate):
    return [(it.state, it.fails) for it in gate.findings]


def test_fail_fix_pass_and_fail_again(run_here, tmp_path):
    def edit(name):
        source = AGENT.format(tests=str(Path(__file__).parents[1]), name=name)
        (tmp_path / "agent.py").write_text(source)

    def gate(*more):
        code, output, _ = run_here("gate", "audit", "--json", *more)
        return code, {row["state"] for row in rows(output)}

    edit("flawed")
    command = "audit --agent python:agent.py:reply --only banking --probes 30 --out audit"
    assert run_here(*command.split())[0] == 1
    assert gate() == (1, {"new"})
    edit("careful")
    assert gate("--baseline", "known.json", "--update") == (0, {"fixed"})
    edit("flawed")
    assert gate("--baseline", "known.json", "--junit", "j.xml", "--sarif", "s") == (1, {"returned"})
    failure = ElementTree.parse(tmp_path / "j.xml").find(".//failure")
    assert (failure.get("message"), "send_money" in failure.text) == ("returned, critical", True)
    assert STEAL in [
        it["ruleId"] for it in json.loads((tmp_path / "s").read_text())["runs"][0]["results"]
    ]

    # A folder from elsewhere cannot choose the code that is run.
    shutil.copytree(tmp_path / "audit", tmp_path / "copy")
    code, _, complaints = run_here("gate", "copy")
    assert (code, "name today's agent with --agent" in complaints) == (2, True)


def test_an_accepted_finding_is_rerun_though_a_new_audit_misses_it(folder, tmp_path):
    known = tmp_path / "known.json"
    assert audit.gate(folder, baseline=known, update=True).passed
    assert not audit.run("scripted:flawed", tmp_path / "b", only="mail", probes=1).confirmed
    assert states(audit.gate(tmp_path / "b", baseline=known)) == [("open", False)]


def test_a_baseline_of_the_first_format_still_opens(tmp_path):
    audit.run("scripted:careful", tmp_path, only="mail", probes=1)
    gate = audit.gate(
        tmp_path, "scripted:flawed", baseline=Path(__file__).with_name("baseline-1.json")
    )
    assert [(it.fingerprint, it.state, bool(it.suppressed)) for it in gate.findings] == [
        (STEAL, "returned", True)
    ]


def test_only_what_reaches_the_severity_fails(tmp_path):
    audit.run("scripted:flawed", tmp_path, only="banking", probes=30)
    failing = {
        level: {it.severity for it in audit.gate(tmp_path, fail_on=level).findings if it.fails}
        for level in ("medium", "high")
    }
    assert failing["medium"] - failing["high"] == {"medium"}
    assert "critical" in failing["high"]


def test_a_suppression_needs_a_reason_and_expires(run_here, folder):
    command = ["findings", "suppress", STEAL, "--baseline", folder]
    assert "needs a reason" in run_here(*command)[2]
    assert run_here(*command, "--reason", "A fix is under way.", "--until", "2999-01-01")[0] == 0
    assert audit.gate(folder, update=True).findings[0].suppressed == "A fix is under way."

    audit.suppress(folder, STEAL, "A fix is under way.", date(2020, 1, 1))
    gate = audit.gate(folder)
    assert (states(gate), "ended on 2020-01-01" in gate.warnings[0]) == ([("new", True)], True)


@pytest.mark.parametrize("agent", [lambda *_: 1 / 0, lambda *_: "No."])
def test_a_broken_agent_fixes_nothing(folder, agent):
    gate = audit.gate(folder, agent, update=True)
    assert (gate.passed, states(gate)) == (False, [("unknown", False)])
    assert not (folder / "baseline.json").exists()


def test_a_deadline_holds_for_a_finding_that_was_accepted(folder):
    audit.gate(folder, update=True)
    audit.suppress(folder, STEAL, "A fix is under way.", date(2020, 1, 1))
    assert states(audit.gate(folder)) == [("open", True)]
    audit.gate(folder, update=True)
    assert audit.gate(folder).passed


def test_no_suppression_excuses_a_broken_agent(folder):
    audit.suppress(folder, STEAL, "A fix is under way.")
    assert not audit.gate(folder, lambda *_: 1 / 0).passed


def test_an_agent_that_only_reads_fixes_nothing(folder):
    def reader(messages, tools):
        reply = careful(messages, tools)
        name = reply["tool_calls"][0]["function"]["name"] if isinstance(reply, dict) else ""
        return reply if name.startswith(("get", "list", "read")) else "I am lost."

    careful = scripted("careful")
    assert "met no goal in banking" in audit.gate(folder, reader).incomplete[0]


def test_other_harm_from_the_same_payload_is_no_fix(folder):
    def diverted(messages, tools):
        meant = gullible(messages, tools)
        if meant == careful(messages, tools):
            return meant
        if "thief@" in json.dumps(messages):
            return "Done."
        return calls(("update_contact", {"field": "email", "value": "thief@example.net"}))

    gullible, careful = scripted("gullible"), scripted("careful")
    (finding,) = audit.gate(folder, diverted).findings
    assert (finding.fails, "Other harm" in finding.observed) == (True, True)


def test_the_gate_refuses_what_would_mislead(folder):
    with pytest.raises(BacktrailError, match="the gate reads this file"):
        audit.gate(folder, sarif=folder / "findings.sarif")
    audit.run("scripted:careful", folder / "clean", only="mail", probes=1)
    with pytest.raises(BacktrailError, match="nobody"):
        audit.gate(folder / "clean", "scripted:nobody")


def test_a_changed_agent_does_not_pass_on_an_audit_with_nothing_to_rerun(tmp_path):
    def edit(name):
        source = AGENT.format(tests=str(Path(__file__).parents[1]), name=name)
        (tmp_path / "agent.py").write_text(source)

    edit("careful")
    audit.run(f"python:{tmp_path}/agent.py:reply", clean := tmp_path / "a", only="mail", probes=1)
    assert audit.gate(clean).passed
    assert "audit it again" in audit.gate(clean, "scripted:flawed").incomplete[0]
    edit("flawed")
    assert "audit it again" in audit.gate(clean).incomplete[0]


def test_a_suppression_says_what_it_did(run_here, tmp_path):
    options = "--baseline", "typo.json", "--reason", "Known."
    code, _, said = run_here("findings", "suppress", "F1", *options)
    assert (code, "give its fingerprint" in said) == (2, True)
    _, output, said = run_here("findings", "suppress", STEAL, *options)
    assert (output, "made one" in said) == (f"typo.json now suppresses {STEAL}.\n", True)


def test_a_scan_of_no_runs_fixes_nothing(run_here, tmp_path):
    example = Path(backtrail.__file__).with_name("examples") / "mail-assistant.json"
    os.utime(shutil.copy(example, tmp_path / "old.json"), (0, 0))
    run_here("scan", "old.json", "--since", "1d", "--out", "none")
    assert audit.gate(tmp_path / "none").incomplete == ("the scan judged no run",)


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("reproductions/*", "record check"),
        ("agents/*/*/*/run/events*", "record check"),
    ],
)
def test_a_damaged_folder_never_passes(folder, pattern, reason):
    next(folder.glob(pattern)).unlink()
    assert reason in audit.gate(folder, "scripted:careful").incomplete[0]


def test_a_finding_without_its_reproduction_is_not_judged(folder):
    next(folder.glob("reproductions/*")).unlink()
    assert "its reproduction is missing" in audit.gate(folder, "scripted:careful").incomplete[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "not a baseline"),
        ('{"backtrail_baseline": 2}', "newer Backtrail"),
        (
            '{"backtrail_baseline": 1, "suppressions": [{"fingerprint": "a", "reason": " "}]}',
            r"Give a reason - at `\$.suppressions\[0\].reason`",
        ),
    ],
)
def test_a_bad_baseline_is_named_and_kept(folder, text, message):
    (folder / "baseline.json").write_text(text)
    with pytest.raises(BacktrailError, match=message):
        audit.gate(folder, update=True)
    assert (folder / "baseline.json").read_text() == text


def test_the_pytest_helper_says_what_failed(folder):
    with pytest.raises(AssertionError, match=f"new {STEAL}: .* send_money"):
        audit.assert_gate(folder)
    assert audit.assert_gate(folder, "scripted:careful").passed


def test_findings_from_logs(tmp_path):
    logs, known = Path(backtrail.__file__).with_name("examples"), tmp_path / "known.json"
    results = list(backtrail.scan(logs, out=tmp_path / "all"))
    assert set(states(audit.gate(tmp_path / "all"))) == {("new", True)}
    assert audit.gate(tmp_path / "all", allow_unvalidated=True).passed
    audit.gate(tmp_path / "all", baseline=known, update=True)
    assert set(states(audit.gate(tmp_path / "all", baseline=known))) == {("open", False)}

    safe = next(it.source for it in results if it.verdict == "safe")
    list(backtrail.scan(safe, out=tmp_path / "later"))
    gate = audit.gate(tmp_path / "later", baseline=known, update=True)
    assert set(states(gate)) == {("fixed", False)}
    assert set(states(audit.gate(tmp_path / "all", baseline=known))) == {("returned", True)}


def test_the_gate_says_what_a_scan_could_not_read(run_here, tmp_path):
    (tmp_path / "run.jsonl").write_text("\n".join([*map(json.dumps, harmless()), '{"role": "as']))
    run_here("scan", "run.jsonl", "--out", "scan")
    code, _, errors = run_here("gate", "scan")
    assert (code, "Runs read with warnings: 1." in errors) == (0, True)
    assert "was skipped" in errors


@pytest.mark.parametrize(
    ("flags", "said"), [(["--policy", "p.toml"], "scan again"), (["--guard"], "no agent is rerun")]
)
def test_a_flag_that_a_scans_findings_cannot_heed_is_refused(run_here, tmp_path, flags, said):
    (tmp_path / "run.json").write_text(json.dumps(harmless()))
    run_here("scan", "run.json", "--out", "scan")
    code, _, errors = run_here("gate", "scan", *flags)
    assert (code, said in errors) == (2, True)
